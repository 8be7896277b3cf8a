"""The pages that a reviewer reads."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from dedupe_lab.core.model import SEVERITIES, SUGGESTION_TYPES
from dedupe_lab.review import audit, browsing
from dedupe_lab.server import shapes
from dedupe_lab.server.callers import Call
from dedupe_lab.server.rendering import page

router = APIRouter(include_in_schema=False)

_TRACES, _PAIRS, _FAILURES = 25, 10, 25


class _QueueFilters(shapes.Filters):
    status: str | None = "pending"


class _InQueue(_QueueFilters):
    """A suggestion's page keeps the queue's filters, and its own place `at` there, to lead on to the next one."""

    at: int | None = Field(None, ge=0, le=shapes.MOST_OFFSET)
    traces: int = Field(0, ge=0, le=shapes.MOST_OFFSET)


@router.get("/")
def queue(call: Call, filters: Annotated[_QueueFilters, Query()]) -> Response:
    found, engine = browsing.queue(call.store.for_reading, filters.selection()), call.store.engine()
    choices = (
        {"type": SUGGESTION_TYPES, "severity": SEVERITIES[::-1]} if engine and engine.kind.makes_suggestions else {}
    )
    return page(call.request, "queue.html", queue=found, filters=filters, choices=choices, is_empty=engine is None)


@router.get("/suggestions/{suggestion_id}")
def suggestion(call: Call, suggestion_id: str, place: Annotated[_InQueue, Query()]) -> Response:
    found = browsing.detail(call.store.for_reading, call.engine(), suggestion_id, _TRACES, place.traces)
    following = None
    if place.at is not None:
        following = browsing.following(
            call.store.for_reading, place.selection(), found.suggestion["group_id"], place.at
        )
    can_draft = bool(call.store.settings.drafter_url and found.content.type)
    return page(
        call.request,
        "suggestion.html",
        **vars(found),
        place=place,
        size=_TRACES,
        following=following,
        can_draft=can_draft,
    )


@router.get("/possible-duplicates")
def possible_duplicates(call: Call, offset: shapes.Offset = 0) -> Response:
    found = browsing.possible_duplicates(call.store.for_reading, call.store.engine(), _PAIRS, offset)
    return page(call.request, "duplicates.html", **vars(found), offset=offset, size=_PAIRS)


@router.get("/audit")
def audits(call: Call) -> Response:
    engine, report = call.store.engine(), audit.report(call.store.for_reading)
    waiting = audit.waiting_pairs(call.store.for_reading, engine, _PAIRS) if engine else ()
    coverage = audit.coverage(report[0]) if report and report[0]["judged"] else None
    return page(call.request, "audit.html", report=report, waiting=waiting, coverage=coverage)


@router.get("/failures")
def failures(
    call: Call, diagnosed: bool = True, search: Annotated[str, Query(max_length=1000)] = "", offset: shapes.Offset = 0
) -> Response:
    found = browsing.failures(call.store.for_reading, diagnosed, search, _FAILURES, offset)
    engine = call.store.engine()
    shown: dict[str, Any] = {"diagnosed": diagnosed, "search": search, "offset": offset, "size": _FAILURES}
    return page(call.request, "failures.html", **vars(found), kind=engine and engine.kind.name, **shown)


@router.get("/failures/{number}")
def failure(call: Call, number: shapes.FailureNumber) -> Response:
    return page(call.request, "failure.html", failure=browsing.failure(call.store.for_reading, number))
