"""The API for what the review pages show and do."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from dedupe_lab.core.tables import to_json
from dedupe_lab.review import audit, browsing
from dedupe_lab.review.content import Content, content_of
from dedupe_lab.review.drafting import draft
from dedupe_lab.review.exports import exported
from dedupe_lab.server import shapes
from dedupe_lab.server.callers import Call

router = APIRouter(prefix="/api", responses={"default": {"model": shapes.Error}})

_EXPORTS = {
    "markdown": ("text/markdown", "md"),
    "yaml": ("application/yaml", "yaml"),
    "jsonl": ("application/jsonl", "jsonl"),
}
_IN_PART: dict[int | str, dict[str, Any]] = {409: {"model": shapes.VerdictsGiven, "description": "Some were refused."}}


class _Filters(shapes.Filters, extra="forbid"):
    """A misspelt filter would list everything."""


@router.get("/suggestions", response_model=shapes.Queue)
def suggestions(call: Call, filters: Annotated[_Filters, Query()]) -> Any:
    """List suggestions, with the counts of each status."""
    return vars(browsing.queue(call.store.for_reading, filters.selection()))


@router.get("/suggestions/{suggestion_id}", response_model=shapes.Detail)
def suggestion(call: Call, suggestion_id: str, limit: shapes.Limit = 50, offset: shapes.Offset = 0) -> Any:
    """Show a suggestion with its content, a page of its traces, and its history."""
    found = browsing.detail(call.store.for_reading, call.engine(), suggestion_id, limit, offset)
    return vars(found) | {"content": _plain(found.content), "comparison": vars(found.comparison)}


def _plain(content: Content) -> Any:
    return json.loads(to_json(content.row()))


@router.post("/approve", responses=_IN_PART)
def approve(call: Call, body: shapes.Verdicts, response: Response) -> shapes.VerdictsGiven:
    """Approve pending suggestions. This is final."""
    return _give_verdicts(call, body, "approved", response)


@router.post("/reject", responses=_IN_PART)
def reject(call: Call, body: shapes.Verdicts, response: Response) -> shapes.VerdictsGiven:
    """Reject pending suggestions. This is final."""
    return _give_verdicts(call, body, "rejected", response)


def _give_verdicts(call: Call, body: shapes.Verdicts, status: str, response: Response) -> shapes.VerdictsGiven:
    outcomes = call.reviewer(body.notes, body.seen).give_verdicts(body.suggestion_ids, status)
    refused = [shapes.Refused(suggestion_id=one.suggestion_id, error=one.refusal) for one in outcomes if one.refusal]
    response.status_code = 409 if refused else 200
    return shapes.VerdictsGiven(
        suggestion_ids=[one.suggestion_id for one in outcomes if not one.refusal], refused=refused
    )


@router.post("/split")
def split(call: Call, body: shapes.Split) -> shapes.Done:
    """Take records out of their suggestion, into new pending ones."""
    chosen = [(record_id, body.revision) for record_id in body.record_ids]
    return shapes.Done(suggestion_ids=call.reviewer(body.notes, body.seen).split(chosen, body.together))


@router.post("/merge")
def merge(call: Call, body: shapes.Merge) -> shapes.Done:
    """Merge suggestions into another. This is also how possible duplicates are marked as the same."""
    return shapes.Done(
        suggestion_ids=[call.reviewer(body.notes, body.seen).merge(body.suggestion_ids, body.into, body.overrule)]
    )


@router.post("/different")
def different(call: Call, body: shapes.Different) -> shapes.Done:
    """Say that two suggestions differ. Their link goes, nothing joins them, and the pair becomes a label."""
    reviewer = call.reviewer(body.notes, body.seen)
    return shapes.Done(suggestion_ids=[reviewer.mark_different(body.suggestion_id, body.other_id)])


@router.get("/possible-duplicates", response_model=shapes.Pairs)
def possible_duplicates(call: Call, limit: shapes.Limit = 50, offset: shapes.Offset = 0) -> Any:
    """List the pairs of suggestions that may be one, the likeliest first."""
    return vars(browsing.possible_duplicates(call.store.for_reading, call.store.engine(), limit, offset))


@router.post("/suggestions/{suggestion_id}/draft", response_model=shapes.Content)
def draft_text(call: Call, suggestion_id: str) -> Any:
    """Have the language model draft a suggestion's text. It is asked again only once the content has changed."""
    draft(call.store.database, call.engine(), suggestion_id, call.caller.name)
    return _plain(content_of(call.store.for_reading, call.engine(), suggestion_id))


@router.get("/export", response_class=Response)
def export(
    call: Call,
    format: Annotated[Literal["markdown", "yaml", "jsonl"], Query(description="The form of the file.")] = "jsonl",
    status: Annotated[str, Query(description="pending, approved or rejected.")] = "approved",
    type: Annotated[str | None, Query(description="eval, guardrail or runbook.")] = None,
) -> Response:
    """Download the approved suggestions with their content, lineage and history."""
    media_type, ending = _EXPORTS[format]
    text = exported(call.store.for_reading, call.engine(), format, status, type).text
    return Response(
        text, media_type=media_type, headers={"Content-Disposition": f"attachment; filename=suggestions.{ending}"}
    )


@router.get("/audit", response_model=shapes.Audit)
def audit_state(call: Call, limit: shapes.Limit = 50) -> Any:
    """Give each policy's audited false-merge rate, and the drawn merges that wait for a verdict."""
    waiting = audit.waiting_pairs(call.store.for_reading, call.engine(), limit)
    return {"policies": list(map(dict, audit.report(call.store.for_reading))), "waiting": list(map(dict, waiting))}


@router.post("/audit/draw", response_model=shapes.Audit)
def draw_audit(call: Call, body: shapes.AuditDraw) -> Any:
    """Draw random recent merges, until `size` of them wait for a verdict."""
    audit.draw(call.store.database, call.engine(), body.size, body.days, seed=0)
    return audit_state(call, body.size)


@router.post("/audit/verdict", response_model=shapes.Audit)
def judge_audit(call: Call, body: shapes.AuditVerdict) -> Any:
    """Say whether the two records of a drawn merge are the same."""
    call.reviewer(body.notes).judge_audit(body.audit_id, body.verdict == "same")
    return audit_state(call)
