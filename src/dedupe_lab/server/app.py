"""Puts the pages, the API and the guard together, and turns errors into answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Thread

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dedupe_lab.core.errors import DedupeLabError, InputError, NotFound, Refusal, ServiceUnavailable, StoreUnavailable
from dedupe_lab.core.logs import log
from dedupe_lab.server import actions, manual, pages, records_api, review_api, signing_in
from dedupe_lab.server.guard import Guard
from dedupe_lab.server.rendering import error_answer
from dedupe_lab.store.database import ReadOnlyStore
from dedupe_lab.version import __version__
from dedupe_lab.workflows.resident import Resident

# The first that fits decides.
_STATUSES = (
    (NotFound, 404),
    (InputError, 400),
    (ReadOnlyStore, 403),
    (Refusal, 409),
    (StoreUnavailable, 503),
    (ServiceUnavailable, 503),
    (DedupeLabError, 500),
)


def create_app(resident: Resident, host: str = "127.0.0.1") -> FastAPI:
    """`host` is the address that it listens on."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        Thread(target=_warm_up, args=[resident], daemon=True).start()
        yield
        resident.database.close()

    # The usual pages for the OpenAPI document fetch their scripts from other hosts.
    app = FastAPI(
        title="dedupe-lab",
        version=__version__,
        description=manual.INTRODUCTION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        # curl would take the redirect for a success.
        redirect_slashes=False,
    )
    app.state.resident = resident
    for module in (records_api, review_api, pages, actions, signing_in, manual):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[("dedupe_lab.server", "static")]))
    for error_type in (DedupeLabError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(error_type, _answer_error)
    app.add_middleware(Guard, settings=resident.settings, host=host)
    return app


def _warm_up(resident: Resident) -> None:
    try:
        resident.warm_up()
    except DedupeLabError as error:
        # The pages need no model, and a request that does will meet the error itself.
        log.warning("not_warmed_up", message=str(error))


def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, DedupeLabError):
        return error_answer(request, next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))
    if isinstance(error, HTTPException):
        plain = {404: "there is nothing at this address", 405: f"this address does not take {request.method}"}
        answer = error_answer(request, error.status_code, plain.get(error.status_code, error.detail))
        answer.headers.update(error.headers or {})
        return answer
    if isinstance(error, RequestValidationError):
        return error_answer(request, 400, _worded(error))
    if isinstance(error, ClientDisconnect):
        return error_answer(request, 400, "the request was cut off")
    return error_answer(request, 500, "the server failed; its log has the cause")


def _worded(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return f"the body is not valid JSON: {first['ctx']['error'].lower()}, at character {first['loc'][1]}"
    if first["type"] == "extra_forbidden":
        return f'this operation takes no "{first["loc"][-1]}"; the page /docs lists what it takes'
    if first["loc"] == ("body",):
        return "the body must be a JSON object, sent with the header Content-Type: application/json"
    return f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg'].lower()}"
