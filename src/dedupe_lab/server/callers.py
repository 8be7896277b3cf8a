"""What a route knows of its request: who is calling, and the store."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from dedupe_lab.core.errors import NotFound
from dedupe_lab.core.model import Record, digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.review.acts import Seen
from dedupe_lab.review.team import Reviewer
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.resident import Resident


@dataclass(frozen=True)
class Caller:
    name: str
    read_only: bool
    has_token: bool


def token_cookie(settings: Settings) -> str:
    """A browser shares its cookies between the ports of one host, where another server may have other tokens."""
    return f"token-{digest(str(settings.tokens and settings.tokens.resolve()))[:8]}"


@dataclass(frozen=True)
class _Call:
    request: Request
    store: Resident
    caller: Caller

    def engine(self) -> Engine:
        if engine := self.store.engine():
            return engine
        raise NotFound("the store holds no records yet")

    def record_diagnosis(self, failure: Record, diagnosis: str, method: str, seen: str | None) -> list[str]:
        mark = Seen.read(seen)
        return self.store.library().record(
            failure, diagnosis, method, self.caller.name, mark.diagnoses if mark else None
        )

    def reviewer(self, notes: str | None, seen: str | None = None) -> Reviewer:
        return Reviewer(
            self.store.database, self.engine(), self.caller.name, (notes or "").strip() or None, Seen.read(seen)
        )


async def _call(request: Request) -> _Call:
    return _Call(request, request.app.state.resident, request.state.caller)


Call = Annotated[_Call, Depends(_call)]
