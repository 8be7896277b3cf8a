"""What the pages' forms post to. Each leads back to a page, which says what was done."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.tables import counted
from dedupe_lab.review import audit, browsing
from dedupe_lab.review.drafting import draft
from dedupe_lab.review.team import Reviewer
from dedupe_lab.server import shapes
from dedupe_lab.server.callers import Call
from dedupe_lab.server.rendering import back_to, refusal_page

router = APIRouter(prefix="/do", include_in_schema=False)


class _Form(BaseModel):
    """`chosen` has the ids of what is acted on. After a verdict the reviewer goes to `then`, and otherwise `back`."""

    chosen: list[shapes.Id] = Field([], max_length=shapes.MOST_AT_ONCE)
    records: list[Annotated[str, Field(pattern=r"^[0-9]{1,9}:")]] = Field([], max_length=shapes.MOST_AT_ONCE)
    into: str = ""
    notes: shapes.Notes = None
    diagnosis: shapes.Diagnosis = ""
    overrule: bool = False
    size: int = Field(50, ge=1, le=shapes.MOST_AT_ONCE)
    seen: str | None = None
    back: str = "/"
    then: str = ""

    @property
    def typed(self) -> str:
        return self.notes or self.diagnosis

    def ids(self, least: int = 1) -> list[str]:
        if len(self.chosen) < least:
            raise InputError(f"select at least {counted(least, 'suggestion')} first")
        return self.chosen


async def _posted(request: Request, form: Annotated[_Form, Form()]) -> _Form:
    # For the page that tells of a refusal.
    request.state.form = form
    return form


Posted = Annotated[_Form, Depends(_posted)]


def _reviewer(call: Call, form: _Form) -> Reviewer:
    return call.reviewer(form.notes, form.seen)


@router.post("/verdict/{status}")
def give_verdicts(call: Call, form: Posted, status: Literal["approved", "rejected"]) -> Response:
    outcomes = _reviewer(call, form).give_verdicts(form.ids(), status)
    given = [one.suggestion_id for one in outcomes if not one.refusal]
    done = (
        f"{status.capitalize()} {given[0] if len(given) == 1 else counted(len(given), 'suggestion')}." if given else ""
    )
    if refusals := [one.refusal for one in outcomes if one.refusal]:
        return refusal_page(call.request, 409, refusals, done)
    return back_to(form.then or form.back, done)


@router.post("/merge")
def merge(call: Call, form: Posted) -> Response:
    """With no `into`, the first that is listed stays."""
    ids = [form.into.strip(), *form.ids()] if form.into.strip() else form.ids(2)
    merged = _reviewer(call, form).merge(ids[1:], ids[0], form.overrule)
    return back_to(
        form.back, f"Merged {ids[1] if len(ids) == 2 else counted(len(ids) - 1, 'suggestion')} into {merged}."
    )


@router.post("/different")
def mark_different(call: Call, form: Posted) -> Response:
    one, other = form.ids(2)[:2]
    _reviewer(call, form).mark_different(one, other)
    return back_to(form.back, f"Marked {one} and {other} as different.")


@router.post("/split/{how}")
def split(call: Call, form: Posted, how: Literal["together", "apart"]) -> Response:
    if not form.records:
        raise InputError("select the traces to split off first")
    chosen = [(record_id, int(revision)) for revision, _, record_id in (one.partition(":") for one in form.records)]
    new = _reviewer(call, form).split(chosen, how == "together")
    return back_to(form.back, f"Split {counted(len(chosen), 'record')} off, into {', '.join(new)}.")


@router.post("/draft")
def draft_text(call: Call, form: Posted) -> Response:
    is_new = draft(call.store.database, call.engine(), form.ids()[0], call.caller.name)
    return back_to(form.back, "The draft is below." if is_new else "The suggestion has not changed since its draft.")


@router.post("/audit-draw")
def draw_audit(call: Call, form: Posted) -> Response:
    drawn = audit.draw(call.store.database, call.engine(), form.size, audit.RECENT_DAYS, seed=0)
    said = f"Waiting for a verdict: {counted(len(drawn), 'merge')}."
    return back_to(form.back, said if drawn else f"No merge of the last {audit.RECENT_DAYS} days is left to draw.")


@router.post("/audit/{verdict}")
def judge_audit(call: Call, form: Posted, verdict: Literal["same", "different"]) -> Response:
    _reviewer(call, form).judge_audit(form.ids()[0], verdict == "same")
    return back_to(form.back, f"Judged the pair as {verdict}.")


@router.post("/diagnosis/{number}")
def record(call: Call, form: Posted, number: shapes.FailureNumber) -> Response:
    failure = browsing.failure(call.store.database, number)
    call.record_diagnosis(failure["record"], form.diagnosis, "manual", form.seen)
    return back_to(form.back, "Recorded the diagnosis.")


@router.post("/feedback/{mark}")
def feedback(call: Call, form: Posted, mark: Literal["wrong", "right"]) -> Response:
    call.store.looked_up(lookup_id := form.ids()[0])
    call.store.library().feedback(lookup_id, mark == "wrong", call.caller.name, form.notes)
    return back_to(form.back, f"Marked {lookup_id} as {mark}.")
