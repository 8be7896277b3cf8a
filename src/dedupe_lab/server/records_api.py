"""The API for scripts and CI jobs: ingest, triage, lookups, diagnoses and search."""

from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.settings import checked_settings
from dedupe_lab.review import browsing
from dedupe_lab.search.filters import Filters
from dedupe_lab.search.index import Query as SearchQuery
from dedupe_lab.server import shapes
from dedupe_lab.server.callers import Call
from dedupe_lab.sources.uploads import UNNAMED, Upload
from dedupe_lab.workflows.intake import IngestResult
from dedupe_lab.workflows.reuse.results import Lookup

router = APIRouter(prefix="/api", responses={"default": {"model": shapes.Error}})

_IN_MEMORY_BYTES = 1_000_000
_ENDING_OF_TYPE = {"text/csv": ".csv", "application/x-ndjson": ".jsonl", "application/jsonl": ".jsonl"}
_TAKES_A_FILE = {
    "requestBody": {"required": True, "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
}
_GATED: dict[int | str, dict[str, Any]] = {
    412: {"model": shapes.Triage, "description": "The gate of `fail_on` failed."}
}


class _Sent(BaseModel):
    """The settings that a caller may choose. None of them names a file or a function on the server."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(
        None,
        description="The file's name, such as build.log. It starts ids, and its ending tells CSV and other tables.",
    )
    run: str | None = Field(None, description="A name for the CI run, so that a failure that comes again is counted.")
    encoding: str | None = Field(None, description="Of text files. The default is UTF-8.")
    id_column: str | None = Field(None, description="The column of ids.")
    records_path: str | None = Field(None, description="The dotted path to the records in nested JSON.")
    field_paths: list[str] = Field([], description="FIELD=PATH, to take a field from nested JSON. Repeatable.")

    def reading(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"name", "format", "fail_on"}, exclude_defaults=True)
        return checked_settings(given)


class _SentRecords(_Sent):
    kind: str | None = Field(None, description="failure_pattern, test_case, ci_failure or text. Default: inferred.")
    text_columns: list[str] = Field([], description="A column of plain text. Repeatable.")


class _SentRun(_Sent):
    format: Literal["json", "markdown"] = Field("json", description="The form of the answer.")
    fail_on: Literal["new", "any"] | None = Field(None, description="Answer with 412 on a new failure, or on any.")


async def _body(request: Request) -> AsyncIterator[Upload]:
    content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if content_type.startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, as `curl --data-binary @FILE` does, and not a form")
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        async for chunk in request.stream():
            file.write(chunk)
        if not file.tell():
            raise InputError("the body is empty; send a file, as `curl --data-binary @FILE` does")
        file.seek(0)
        yield Upload(file, request.query_params.get("name") or f"{UNNAMED}{_ENDING_OF_TYPE.get(content_type, '')}")


Sent = Annotated[Upload, Depends(_body)]


@router.post("/ingest", openapi_extra=_TAKES_A_FILE)
def ingest(call: Call, upload: Sent, options: Annotated[_SentRecords, Query()]) -> IngestResult:
    """Add records to the store, and count what became of them. A record that the store knows changes nothing."""
    return call.store.ingest(upload, options.reading())


@router.post("/triage", openapi_extra=_TAKES_A_FILE, response_model=shapes.Triage, responses=_GATED)
def triage(call: Call, upload: Sent, options: Annotated[_SentRun, Query()], response: Response) -> Any:
    """Add a CI run's log, test report or archive, and say which of its failures are new and which are known."""
    result = call.store.triage(upload, options.reading())
    response.status_code = 412 if result.fails(options.fail_on) else 200
    if options.format == "markdown":
        return PlainTextResponse(result.to_markdown(), response.status_code, media_type="text/markdown")
    return vars(result) | {"new": result.new, "known": result.known, "failures": list(map(dict, result.failures))}


@router.post("/lookup", openapi_extra=_TAKES_A_FILE)
def lookup(call: Call, upload: Sent, options: Annotated[_Sent, Query()]) -> shapes.Lookups:
    """Find a diagnosis to reuse for each failure in a log, a test report or JSON, or ask the diagnoser."""
    lookups, found = call.store.look_up(upload, options.reading())
    return shapes.Lookups(
        lookups=lookups or [Lookup.of_passed_run(found.passed)], problems=list(map(str, found.rejects))
    )


@router.post("/record")
def record(call: Call, body: shapes.Recording) -> shapes.Recorded:
    """Store a diagnosis for a failure that was looked up. It replaces the one that the failure and its reruns had."""
    failure = call.store.looked_up(body.lookup_id)
    return shapes.Recorded(replaced=call.record_diagnosis(failure, body.diagnosis, body.method, body.seen))


@router.post("/feedback")
def feedback(call: Call, body: shapes.Feedback) -> shapes.Marked:
    """Mark a reused diagnosis as wrong, so that the match is not made again."""
    call.store.looked_up(body.lookup_id)
    call.store.library().feedback(body.lookup_id, body.wrong, call.caller.name, body.notes)
    return shapes.Marked(wrong=body.wrong)


@router.get("/failures", response_model=shapes.Failures)
def failures(
    call: Call,
    diagnosed: Annotated[bool, Query(description="False lists those that still need a diagnosis.")] = True,
    search: Annotated[str, Query(max_length=1000, description="Words in the failure or its diagnosis.")] = "",
    limit: shapes.Limit = 50,
    offset: shapes.Offset = 0,
) -> Any:
    """List the known CI failures with their diagnoses, the newest first."""
    return vars(browsing.failures(call.store.for_reading, diagnosed, search, limit, offset))


class _Searching(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str | None = Field(None, max_length=20_000, description="A question, or steps.", examples=["late fees"])
    like: str | None = Field(None, description="The id of a record, in the place of a query.")
    k: int = Field(10, ge=1, le=shapes.MOST_AT_ONCE, description="How many records to give.")
    filename: str | None = Field(None, max_length=200, description="Part of a scenario's file name, or a pattern.")
    feature: str | None = Field(None, description="Part of a feature's name.")
    scenario: str | None = Field(None, description="Part of a scenario's name.")
    tags: list[str] = Field([], description="A tag that a scenario must have. Repeatable.")
    min_steps: int | None = Field(None, description="The fewest steps.")
    max_steps: int | None = Field(None, description="The most steps.")


@router.get("/search", response_model=shapes.Search)
def search(call: Call, asked: Annotated[_Searching, Query()]) -> Any:
    """Find the stored records that are closest in meaning to a question, to pasted steps, or to a record."""
    if (asked.query is None) == (asked.like is None):
        raise InputError("give `query` or `like`, and not both")
    filters = Filters(**asked.model_dump(exclude={"query", "like", "k"}))
    found, lag = call.store.search(SearchQuery("1", asked.query or "", asked.like), asked.k, filters)
    return {"results": list(map(dict, found)), "not_yet_searchable": lag}
