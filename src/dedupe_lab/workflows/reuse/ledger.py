"""Holds a lookup or a diagnosis against what the library has stored: as marked wrong, as a repeat, or as overtaken."""

from typing import Any

from dedupe_lab.core.errors import Refusal
from dedupe_lab.core.model import Record
from dedupe_lab.kinds.ci_failure.prompt import prompt_hash
from dedupe_lab.store import diagnoses
from dedupe_lab.store.database import Session
from dedupe_lab.workflows.reuse.choice import Choice
from dedupe_lab.workflows.reuse.results import Lookup

Diagnosis = dict[str, Any]


def is_marked_wrong(diagnosis: Diagnosis, wrong: list[dict[str, Any]]) -> bool:
    """The same words under another number are the same wrong match, unless a person recorded them after the
    feedback."""
    matches = (match for match in wrong if match["diagnosis"] == diagnosis["diagnosis"])
    return any(not diagnosis["actor"] or diagnosis["recorded_at"] <= match["given_at"] for match in matches)


def check_seen(replaced: list[Diagnosis], seen_through: int) -> None:
    if new := next((old for old in replaced if old["number"] > seen_through), None):
        raise Refusal(
            f'Since you looked, {new["actor"] or "the diagnoser"} recorded the diagnosis "{new["diagnosis"]}". '
            "Look again, and replace it if yours is better."
        )


def _repeats(last: dict[str, Any], failure: int, outcome: str, found: Diagnosis | None) -> bool:
    """The answer is the last lookup's, or is the diagnosis that a rule or the diagnoser made for that very lookup."""
    is_its_own = bool(found and found.get("failure") == failure and not found["actor"])
    is_same = (last["outcome"], last["diagnosis"]) == (outcome, found["number"] if found else None)
    return is_same or (is_its_own and outcome == "exact" and last["outcome"] in ("miss", "hint", "pattern"))


def was_recorded(session: Session, own: list[int], said: tuple[str, str, str], after: int) -> bool:
    """Whether the failure got this text, method and actor past that number, with no feedback against it since.

    Somebody may have replaced it in the meantime, which a late retry must not undo.
    """
    wrong = [match for match in diagnoses.wrong_matches(session) if match["failure"] in own]
    made = (old for old in diagnoses.recorded_for(session, own, after) if not is_marked_wrong(old, wrong))
    return any((old["diagnosis"], old["method"], old["actor"]) == said for old in made)


def keep_lookup(
    session: Session, record: Record, chosen: Choice, found: Diagnosis | None, prompt: str, ignores_repeats: bool
) -> Lookup:
    similarity = chosen.match.evidence.similarity if chosen.match else 1.0 if chosen.outcome == "exact" else None
    shared: dict[str, Any] = {
        "failure_id": record.id,
        "outcome": chosen.outcome,
        "criterion": chosen.criterion,
        "reason": chosen.reason,
        "similarity": similarity,
    }
    failure, diagnosis = diagnoses.keep_failure(session, record), found["number"] if found else None
    last = diagnoses.latest_lookup(session, failure, record.id) if ignores_repeats else None
    if last and _repeats(last, failure, chosen.outcome, found):
        number = last["number"]
    else:
        row = {"failure": failure, "diagnosis": diagnosis, "looked_at": session.now}
        [number] = session.append("lookups", [shared | row])
    answer = found if found and chosen.outcome != "hint" else {}
    return Lookup(
        lookup_id=f"l-{number}",
        **shared,
        reused=chosen.outcome in ("exact", "semantic"),
        diagnosis=answer.get("diagnosis"),
        method=answer.get("method"),
        hint=found["diagnosis"] if found and not answer else None,
        matched_failure_id=found["failure_id"] if found else None,
        error=None,
        prompt_hash=prompt_hash(prompt),
        prompt=prompt,
        diagnosed_at=answer.get("recorded_at"),
    )
