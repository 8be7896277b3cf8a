"""Measures a live store's false-merge rate on random samples of its recent merges."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from statistics import fmean
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import Table
from dedupe_lab.review.bounds import stratified_upper_bound
from dedupe_lab.review.sheets import AUDIT_COLUMNS, Judged, cell, sheet_row
from dedupe_lab.store import audits, policies, records
from dedupe_lab.store.database import Database
from dedupe_lab.text.normalize import clean
from dedupe_lab.text.secrets import stored_note
from dedupe_lab.workflows.engine import Engine

RECENT_DAYS = 30
REPORT_COLUMNS = (
    *("policy", "policy_id", "current", "merges", "covered", "judged", "false", "waiting"),
    *("false_merge_rate", "bound", "latest_rate", "left_out", "effective_sample"),
)


def draw(database: Database, engine: Engine, size: int, days: float, seed: int) -> Table:
    """Merges still waiting for a verdict come first, so that drawing again cannot pass over the awkward ones."""
    if size < 1 or days <= 0:
        raise InputError("the sample size and the number of days must be over 0")
    with database.session(write=True) as session:
        waiting = audits.pairs(session, engine.policy.id, judged=False)
        since = session.now - timedelta(days=min(days, 36500))
        before = {row["decision"] for row in audits.pairs(session, engine.policy.id)}
        made = audits.merges(session, engine.policy.id)
        recent = [number for number, made_at in made.items() if made_at >= since and number not in before]
        drawn = random.Random(seed).sample(recent, min(len(recent), max(0, size - len(waiting))))
        audits.add(session, drawn, engine.policy.id, since)
        return waiting_pairs(database, engine, size)


def waiting_pairs(database: Database, engine: Engine, size: int) -> Table:
    """The first merges that were drawn under today's policy and have no verdict."""
    with database.session() as session:
        sample = audits.pairs(session, engine.policy.id, judged=False)[:size]
        found = records.by_seq(
            session, engine.kind.name, {seq for row in sample for seq in (row["seq"], row["other_seq"])}
        )
    rows = (
        sheet_row(engine.kind, found[row["seq"]], found[row["other_seq"]], "audit", engine.policy.id)
        | {"audit_id": audit_id(row)}
        for row in sample
    )
    return Table.of(rows, AUDIT_COLUMNS)


def audit_id(row: Mapping[str, Any]) -> str:
    return f"a-{row['number']}-{row['decision']}"


def record_verdicts(database: Database, judged: Iterable[Judged], actor: str) -> int:
    """All are stored or, if one row is wrong, none."""
    with database.session(write=True) as session:
        number_of = {audit_id(row): row["number"] for row in audits.pairs(session)}
        verdicts, notes = {}, {}
        for where, row, same in judged:
            if cell(row, "audit_id") not in number_of:
                raise InputError(f'{where}: this store drew no audit "{cell(row, "audit_id")}"')
            verdicts[number_of[cell(row, "audit_id")]] = same
            if note := stored_note(cell(row, "notes")):
                notes[number_of[cell(row, "audit_id")]] = note
        if not verdicts:
            raise InputError("no row has a verdict; write same or different in the verdict column")
        audits.judge(session, verdicts, notes, clean(actor))
    return len(verdicts)


def report(database: Database) -> Table:
    """One row a policy, the current one first. `bound` is on the rate among the `covered` merges, at 95% confidence."""
    with database.session() as session:
        current = policies.current(session)
        rows = [
            {"policy": policy.label, "policy_id": policy_id, "current": bool(current and current.id == policy_id)}
            | _estimate(audits.merges(session, policy_id), audits.pairs(session, policy_id))
            for policy_id, policy in policies.by_id(session).items()
        ]
    return Table.of(sorted(rows, key=lambda row: not row["current"]), REPORT_COLUMNS)


def _estimate(made: Mapping[int, datetime], drawn: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merges that the same draws could have taken are a stratum: a quiet week must not vouch for a busy one."""
    wrong = {row["decision"]: row["verdict"] == "different" for row in drawn if row["verdict"]}
    counts = {
        "merges": len(made),
        "judged": len(wrong),
        "false": sum(wrong.values()),
        "waiting": len(drawn) - len(wrong),
    }
    draws = sorted({(row["drawn_at"], row["drawn_since"]) for row in drawn})
    windows = cache(lambda made_at: tuple(since <= made_at <= until for until, since in draws))
    strata: dict[tuple[bool, ...], list[int]] = defaultdict(list)
    for number in sorted(made, key=made.__getitem__):
        strata[windows(made[number])].append(number)
    sampled = [
        (len(numbers), verdicts)
        for numbers in strata.values()
        if (verdicts := [wrong[number] for number in numbers if number in wrong])
    ]
    covered = sum(size for size, _ in sampled)
    if not covered:
        return counts | {"covered": 0, "left_out": len(made)}
    rate = sum(size * fmean(verdicts) for size, verdicts in sampled) / covered
    thinnest = min(len(verdicts) * covered / size for size, verdicts in sampled)
    # The rate cannot be higher than if every merge with no verdict were false.
    at_worst = 1 - sum(verdicts.count(False) for _, verdicts in sampled) / covered
    return counts | {
        "covered": covered,
        "left_out": len(made) - covered,
        "false_merge_rate": rate,
        "bound": min(at_worst, stratified_upper_bound(rate, thinnest)),
        "latest_rate": fmean(sampled[-1][1]),
        "effective_sample": thinnest,
    }


def coverage(row: Mapping[str, Any]) -> str:
    """Which merges a row's bound is about, and which it leaves out."""
    waiting = f" It takes the {row['waiting']:,} drawn merges with no verdict to be like the others." * bool(
        row["waiting"]
    )
    others = f"{row['left_out']:,} that no judged sample was drawn from, such as those after the last one, and "
    return (
        f"The bound covers {row['covered']:,} of this policy's {row['merges']:,} merges. It leaves out "
        f"{others * bool(row['left_out'])}the merges of other policies and of people.{waiting}"
    )
