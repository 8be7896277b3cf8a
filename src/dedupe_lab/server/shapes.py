"""What the API takes and gives. The OpenAPI document is made from these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from dedupe_lab.store.suggestions import Selection
from dedupe_lab.workflows.reuse.results import Lookup

MOST_AT_ONCE = 500
MOST_OFFSET = 1_000_000_000

Id = Annotated[str, Field(min_length=1, max_length=1000)]
Ids = Annotated[list[Id], Field(min_length=1, max_length=MOST_AT_ONCE)]
Notes = Annotated[str | None, Field(max_length=10_000, description="Why; kept in the audit trail.")]
Diagnosis = Annotated[str, Field(max_length=100_000, description="The cause and the fix.")]
Seen = Annotated[
    str | None,
    Field(description="The `seen` of the answer that you acted on. If somebody has acted since, you are told."),
]
Limit = Annotated[int, Query(ge=1, le=MOST_AT_ONCE, description="The most rows.")]
FailureNumber = Annotated[int, Path(ge=1, le=MOST_OFFSET)]
Offset = Annotated[int, Query(ge=0, le=MOST_OFFSET, description="Rows to pass over.")]


class Filters(BaseModel):
    status: str | None = Field(None, description="pending, approved or rejected.")
    type: str | None = Field(None, description="eval, guardrail or runbook.")
    severity: str | None = Field(None, description="low, medium, high or critical.")
    with_possible_duplicates: bool = Field(False, description="Only those with possible duplicates.")
    recurred: bool = Field(False, description="Only those that recurred after their verdict.")
    search: str | None = Field(None, max_length=1000, description="An id, or words that one record must all hold.")
    sort: str = Field("severity", description="severity, size, newest or oldest.")
    limit: int = Field(50, ge=1, le=MOST_AT_ONCE, description="The most rows.")
    offset: int = Field(0, ge=0, le=MOST_OFFSET, description="Rows to pass over.")

    def selection(self) -> Selection:
        own = self.model_dump(include=Filters.model_fields.keys() - {"with_possible_duplicates"})
        return Selection(**own, linked=self.with_possible_duplicates)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Act(Body):
    notes: Notes = None
    seen: Seen = None


class Verdicts(Act):
    suggestion_ids: Ids = Field(examples=[["s-f4ae4a47c34e"]])


class Merge(Verdicts):
    into: Id = Field(description="The suggestion that stays.", examples=["s-380243e705fb"])
    overrule: bool = Field(False, description="Merge even two that were marked as different.")


class Different(Act):
    suggestion_id: Id = Field(examples=["s-f4ae4a47c34e"])
    other_id: Id = Field(examples=["s-380243e705fb"])


class Split(Act):
    record_ids: Ids = Field(description="Records of one suggestion.", examples=[["FP-0335"]])
    revision: int | None = Field(None, description="Which revision of each. The default is the latest.")
    together: bool = Field(False, description="Put them in one new suggestion, and not each in its own.")


class AuditDraw(Body):
    size: int = Field(50, ge=1, le=MOST_AT_ONCE, description="How many merges should be waiting for a verdict.")
    days: float = Field(30, gt=0, allow_inf_nan=False, description="Draw from the merges of this many days.")


class AuditVerdict(Body):
    audit_id: Id = Field(examples=["a-1-17"])
    verdict: Literal["same", "different"] = Field(examples=["same"])
    notes: Notes = None


class Recording(Body):
    lookup_id: Id = Field(description="The id of a lookup, or of its failure.", examples=["l-1"])
    diagnosis: Diagnosis = Field(examples=["The date picker needs React 18; upgrade it."])
    method: Literal["manual", "llm", "pattern"] = Field("manual", description="How it was found.")
    seen: Seen = None


class Feedback(Body):
    lookup_id: Id = Field(description="The id of a lookup, or of its failure.", examples=["l-2"])
    wrong: bool = Field(True, description="False takes an earlier mark back.")
    notes: Notes = None


class Error(BaseModel):
    error: str


class Suggestion(BaseModel):
    suggestion_id: str
    group_id: str
    type: str | None
    status: str
    severity: str | None
    trace_count: int
    record_count: int
    recurrences: int
    possible_duplicates: list[str]
    title: str
    created_at: datetime
    updated_at: datetime
    trend: list[int] = Field(description="Its traces on each of the last 14 days, oldest first.")


class Queue(BaseModel):
    suggestions: list[Suggestion]
    total: int
    counts: dict[str, int] = Field(description="By status, under the other filters.")
    seen: str


class Case(BaseModel):
    trace_id: str
    trigger: str
    summary: str | None
    reproduction_context: Any


class Content(BaseModel):
    proposal: str | None
    built_from: int = Field(description="How many of its oldest records were read.")
    inputs: list[Case]
    trigger: str | None
    variants: list[str]
    symptoms: list[str]
    evidence: list[Case]
    shared: list[str]
    draft: str | None = Field(description="A language model's text, which nobody has checked.")
    drafted_by: str | None


class Trace(BaseModel):
    trace_id: str
    record_id: str
    revision: int
    added_at: datetime
    action: str
    similarity: float | None
    reason: str
    origin: str
    text: str


class Event(BaseModel):
    at: datetime
    actor: str
    act: str
    notes: str | None


class Comparison(BaseModel):
    shared: list[str]
    differing: list[str]


class Detail(BaseModel):
    suggestion: Suggestion
    content: Content
    traces: list[Trace]
    comparison: Comparison = Field(description="Of the traces in this answer.")
    history: list[Event]
    seen: str


class Side(BaseModel):
    suggestion_id: str
    title: str
    status: str
    trace_count: int
    record_id: str = Field(description="Its first record.")
    text: str


class Pair(BaseModel):
    one: Side
    other: Side
    likelihood: float | None
    score: float
    reason: str


class Pairs(BaseModel):
    pairs: list[Pair]
    total: int
    seen: str


class Done(BaseModel):
    suggestion_ids: list[str] = Field(description="The suggestions as they are called now.")


class Refused(BaseModel):
    suggestion_id: str
    error: str


class VerdictsGiven(Done):
    refused: list[Refused] = Field(description="If there are any, the status is 409, and the others were still done.")


class AuditPair(BaseModel):
    audit_id: str
    a: str
    b: str
    text_a: str
    text_b: str


class Audit(BaseModel):
    policies: list[dict[str, Any]] = Field(description="The rows of the `audit` command, the current policy first.")
    waiting: list[AuditPair]


class Lookups(BaseModel):
    lookups: list[Lookup] = Field(description="One for each failed job or test.")
    problems: list[str] = Field(description="What could not be read.")


class Triage(BaseModel):
    run: str
    new: int
    known: int
    failures: list[dict[str, Any]] = Field(description="The rows of the `triage` command, new ones first.")
    notices: list[str]
    problems: list[str]
    errors: list[str]
    complete: bool


class Recorded(BaseModel):
    replaced: list[str] = Field(description="The diagnoses that it took the place of.")


class Marked(BaseModel):
    wrong: bool


class Failure(BaseModel):
    failure_id: str
    title: str
    first_seen: datetime
    diagnosis: str | None
    method: str | None
    actor: str | None
    recorded_at: datetime | None
    reuses: int | None


class Failures(BaseModel):
    failures: list[Failure]
    total: int
    seen: str


class Found(BaseModel):
    rank: int
    record_id: str
    score: float
    title: str
    location: str


class Search(BaseModel):
    results: list[Found]
    not_yet_searchable: int = Field(description="A large store's index lags by up to five minutes.")
