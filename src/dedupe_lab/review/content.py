"""What a suggestion suggests. It is put together from its members' own words, and nothing is made up."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.model import Record, suggestion_id
from dedupe_lab.core.tables import OneRow, Table
from dedupe_lab.review.members import Comparison, compare_members
from dedupe_lab.store import drafts, groups, records
from dedupe_lab.store.database import Database
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.values import parse
from dedupe_lab.text.wording import read_wording
from dedupe_lab.text.words import overlap
from dedupe_lab.workflows.engine import Engine

MOST_MEMBERS = 100
CASE_COLUMNS = ("trace_id", "trigger", "summary", "reproduction_context")
_PROPOSALS = {
    "eval": "Add an eval that replays these inputs, and fails on this {}.",
    "guardrail": "Add a guardrail that stops this {} when the trigger is seen.",
    "runbook": "Write a runbook for this {}, starting from its symptoms.",
}
_CASES_SHOWN, _LINE_CHARACTERS = 5, 500


@dataclass(frozen=True)
class Content(OneRow):
    """An eval has `inputs`, a guardrail a `trigger` with its `variants`, and a runbook `symptoms` and `evidence`.

    It is `built_from` the group's oldest records, at most 100. A group of another kind than failure patterns has only
    `symptoms`, which are its distinct titles. `draft` is a language model's text, which nobody has checked.
    """

    suggestion_id: str
    type: str | None
    proposal: str | None
    built_from: int
    inputs: Table
    trigger: str | None
    variants: tuple[str, ...]
    symptoms: tuple[str, ...]
    evidence: Table
    shared: tuple[str, ...]
    draft: str | None
    drafted_by: str | None

    def sections(self, most: int | None = _CASES_SHOWN) -> Iterator[tuple[str, list[str]]]:
        """The parts that have something in them, as a person reads them. The draft is not among them."""
        parts = {
            "Inputs that reproduce it": list(map(_case_line, self.inputs)),
            "Trigger": [self.trigger] if self.trigger else [],
            "It was also reported as": list(self.variants),
            "Symptoms": list(self.symptoms),
            "Evidence": _evidence_lines(self.evidence),
        }
        for heading, lines in parts.items():
            if most and len(lines) > most:
                lines = [*lines[:most], f"There are {len(lines) - most:,} more, which an export includes."]
            if lines:
                yield heading, [shorten(line, _LINE_CHARACTERS) for line in lines] if most else lines

    @property
    def draft_notice(self) -> str:
        return f"Draft by {self.drafted_by}, which nobody has checked"

    def __str__(self) -> str:
        parts = [self.proposal] if self.proposal else []
        parts += ["\n".join([heading, *(f"- {line}" for line in lines)]) for heading, lines in self.sections()]
        return "\n\n".join(parts + [f"{self.draft_notice}\n{self.draft}"] * bool(self.draft))

    def _repr_html_(self) -> str:
        return Markup('<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">{}</pre>').format(
            str(self)
        )


def content_of(database: Database, engine: Engine, group_or_suggestion_id: str) -> Content:
    with database.session() as session:
        group = groups.resolve(session, group_or_suggestion_id)
        members = records.of_group(session, engine.kind.name, group["group_id"], MOST_MEMBERS)
        draft = drafts.latest(session, group["group_id"])
    of_type, cases = group["type"], _cases(members) if group["type"] else []
    distinct: tuple[str, ...] = ()
    if of_type is None:
        distinct = tuple(dict.fromkeys(map(engine.kind.title, members)))
    elif of_type != "eval":
        distinct = tuple(_most_typical_first(members))
    comparison = compare_members(members, engine) if of_type else Comparison((), ())
    return Content(
        suggestion_id=suggestion_id(group["group_id"]),
        type=of_type,
        proposal=of_type and _PROPOSALS[of_type].format(_failure_named(members[0])),
        built_from=len(members),
        inputs=Table.of(cases if of_type == "eval" else (), CASE_COLUMNS),
        trigger=distinct[0] if of_type == "guardrail" else None,
        variants=distinct[1:] if of_type == "guardrail" else (),
        symptoms=distinct if of_type in ("runbook", None) else (),
        evidence=Table.of(cases if of_type == "runbook" else (), CASE_COLUMNS),
        shared=comparison.shared,
        draft=draft["draft"] if draft else None,
        drafted_by=draft["model"] if draft else None,
    )


def _failure_named(record: Record) -> str:
    return f'"{record.fields["failure_type"].replace("_", " ")}" failure'


def _cases(members: Sequence[Record]) -> list[dict[str, Any]]:
    """One for each distinct trigger and context. Those that say how to reproduce the failure come first."""
    cases: dict[str, dict[str, Any]] = {}
    for fields in (record.fields for record in members):
        values = fields["trigger_condition"], fields.get("summary"), fields.get("reproduction_context")
        cases.setdefault(json.dumps(values), dict(zip(CASE_COLUMNS, (fields["source_trace_id"], *values), strict=True)))
    return sorted(cases.values(), key=lambda case: not case["reproduction_context"])


def _evidence_lines(cases: Table) -> list[str]:
    """Without the triggers, which are the symptoms."""
    telling = [case for case in cases if case["summary"] or case["reproduction_context"]]
    others = [case["trace_id"] for case in cases if case not in telling]
    lines = [_case_line({**case, "trigger": None}) for case in telling]
    return lines + [f"{'Further traces' if telling else 'Traces'}: {', '.join(others)}"] * bool(others)


def _case_line(case: Mapping[str, Any]) -> str:
    context = case["reproduction_context"]
    if context and not isinstance(context, str):
        context = json.dumps(context, ensure_ascii=False)
    said = (case["trigger"], case["summary"], context and f"Context: {context}", f"(trace {case['trace_id']})")
    return " ".join(filter(None, said))


def _most_typical_first(members: Sequence[Record]) -> list[str]:
    """A trigger for each set of twins, by how many words it shares with all the members' triggers."""
    examples: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for record in members:
        key = parse(record.fields["trigger_condition"]).template
        examples.setdefault(key, record.fields["trigger_condition"])
        counts[key] += 1
    words = {key: read_wording(text).content for key, text in examples.items()}
    closeness = {key: sum(overlap(own, words[other]) * counts[other] for other in words) for key, own in words.items()}
    return [examples[key] for key in sorted(examples, key=lambda key: (-closeness[key], -counts[key]))]
