"""Measures a live store's false-merge rate on random samples of its recent merges."""

import random
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from dedupe_lab.errors import InputError
from dedupe_lab.evaluation.labelling import SHEET_COLUMNS, Judged, sheet_row
from dedupe_lab.evaluation.labels import Pair, cell
from dedupe_lab.evaluation.rates import anytime_upper_bound
from dedupe_lab.files import replacing
from dedupe_lab.store import audits, policies, records
from dedupe_lab.store.database import Database
from dedupe_lab.tables import Table, write_jsonl
from dedupe_lab.text.normalize import clean
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.prepare import record_row

RECENT_DAYS = 30
REPORT_COLUMNS = ("policy", "policy_id", "current", "merges", "judged", "false", "waiting", "false_merge_rate", "bound")


def draw(database: Database, engine: Engine, size: int, days: float, seed: int) -> Table:
    """Merges still waiting for a verdict come first, so that drawing again cannot pass over the awkward ones."""
    if size < 1 or days <= 0:
        raise InputError("the sample size and the number of days must be over 0")
    with database.session(write=True) as session:
        waiting = audits.pairs(session, engine.policy.id, judged=False)
        recent = audits.undrawn_merges(session, engine.policy.id, session.now - timedelta(days=min(days, 36500)))
        drawn = random.Random(seed).sample(recent, min(len(recent), max(0, size - len(waiting))))
        audits.add(session, drawn, engine.policy.id)
        sample = audits.pairs(session, engine.policy.id, judged=False)[:size]
        found = records.by_seq(
            session, engine.kind.name, {seq for row in sample for seq in (row["seq"], row["other_seq"])}
        )
    rows = (
        sheet_row(engine.kind, found[row["seq"]], found[row["other_seq"]], "audit", engine.policy.id)
        | {"audit_id": f"a-{row['number']}-{row['decision']}"}
        for row in sample
    )
    return Table.of(rows, (*SHEET_COLUMNS[:-3], "audit_id"))


def record_verdicts(database: Database, judged: Iterable[Judged], actor: str) -> int:
    """All are stored or, if one row is wrong, none."""
    with database.session(write=True) as session:
        number_of = {f"a-{row['number']}-{row['decision']}": row["number"] for row in audits.pairs(session)}
        verdicts = {}
        for where, row, same in judged:
            if cell(row, "audit_id") not in number_of:
                raise InputError(f'{where}: this store drew no audit "{cell(row, "audit_id")}"')
            verdicts[number_of[cell(row, "audit_id")]] = same
        audits.judge(session, verdicts, clean(actor))
    return len(verdicts)


def report(database: Database) -> Table:
    """One row a policy. `bound` holds at 95% confidence at every look at once."""
    with database.session() as session:
        known, current, rows = policies.by_id(session), policies.current(session), audits.tally(session)
    for row in rows:
        row["policy"] = known[row["policy_id"]].label
        row["current"] = bool(current and current.id == row["policy_id"])
        row["false_merge_rate"] = row["false"] / row["judged"] if row["judged"] else None
        row["bound"] = anytime_upper_bound(row["false"], row["judged"]) if row["judged"] else None
    return Table.of(sorted(rows, key=lambda row: not row["current"]), REPORT_COLUMNS)


def export_labels(database: Database, engine: Engine, folder: Path) -> int:
    """A data set for `calibrate`: the store's records, and its corrections and audit verdicts as pairs."""
    if folder.exists() and (
        not folder.is_dir() or {path.name for path in folder.iterdir()} - {"records.jsonl", "pairs.jsonl"}
    ):
        raise InputError(f"{folder} holds other files; export into a new folder")
    with database.session() as session:
        stored = dict(records.between(session, engine.kind.name, 0, records.decided_through(session)))
        said = audits.human_verdicts(session)
    latest = {record.id: seq for seq, record in stored.items()}
    name = {seq: r.id if latest[r.id] == seq else f"{r.id}@{r.revision}" for seq, r in stored.items()}
    pairs = [
        Pair(
            name[row["seq"]],
            name[row["other_seq"]],
            row["same"],
            row["notes"] or "",
            row["sampling"],
            row["policy_id"],
            row["actor"],
        )
        for row in said
    ]
    kept = _newest_that_agree(pairs)
    files = {
        "records.jsonl": (record_row(record) | {"id": name[seq]} for seq, record in stored.items()),
        "pairs.jsonl": (pair.row() for pair in kept),
    }
    for filename, rows in files.items():
        with replacing(folder / filename) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_jsonl(rows, file)
    return len(kept)


def _newest_that_agree(pairs: list[Pair]) -> list[Pair]:
    """People change their minds: of verdicts that cannot all be true, the later ones stand."""
    together: dict[str, set[str]] = {}
    kept: dict[frozenset[str], Pair] = {}
    for pair in reversed(pairs):
        ours, theirs = (together.setdefault(record_id, {record_id}) for record_id in (pair.a, pair.b))
        joined = ours | theirs
        barred = any(not other.same and other.key <= joined for other in kept.values()) if pair.same else ours is theirs
        if pair.key not in kept and pair.a != pair.b and not barred:
            kept[pair.key] = pair
            together.update(dict.fromkeys(joined, joined) if pair.same else {})
    return list(kept.values())[::-1]
