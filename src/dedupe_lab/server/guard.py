"""Decides, before a request's body is read, whether it may go on: by its host, its origin, its token and its size."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.logs import log
from dedupe_lab.core.settings import Settings
from dedupe_lab.server.callers import Caller, token_cookie
from dedupe_lab.server.rendering import error_answer, is_for_a_program
from dedupe_lab.server.tokens import token_for

UPLOAD_PATHS = ("/api/ingest", "/api/triage", "/api/lookup")
_OTHER_BODY_BYTES = 1_000_000
_OPEN_PATHS = ("/sign-in", "/sign-out")
_HEADERS = {
    # A record's text could not run or fetch anything, even if it got in unescaped. Marked words carry their own colour.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # The Back button must not show a suggestion as it was before a verdict.
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def _host_name(host_and_port: str) -> str:
    with suppress(ValueError):
        return urlsplit(host_and_port if "//" in host_and_port else f"//{host_and_port}").hostname or ""
    return ""


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, host: str) -> None:
        self._app, self._settings = app, settings
        self._is_shared = not is_loopback(host)
        own = (host, socket.gethostname()) if self._is_shared else ()
        self._names = {_host_name(name) for name in (*own, *settings.allowed_hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        is_upload = scope["path"] in UPLOAD_PATHS
        most = int(self._settings.max_upload_megabytes * 1e6) if is_upload else _OTHER_BODY_BYTES
        too_large = f"the body is over the limit of {most:,} bytes" + "; gzip a log, or send fewer records" * is_upload
        refusal = self._from_elsewhere(request) or self._identify(request)
        if not refusal and int(request.headers.get("content-length", 0)) > most:
            refusal = error_answer(request, 413, too_large)
        await (refusal or self._app)(scope, _limited(receive, most, too_large), send_with_headers)

    def _from_elsewhere(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_ours(_host_name(host)):
            return error_answer(request, 400, f'the server is not known as "{host}"; start it with --allow-host NAME')
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        is_own = (origin is None or origin.lower().partition("://")[2] == host.lower()) and site in (
            "none",
            "same-origin",
        )
        if request.method not in ("GET", "HEAD") and not is_own:
            return error_answer(request, 403, "the request came from a page of another site, so nothing was changed")
        return None

    def _is_ours(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own a numeric address."""
        with suppress(ValueError):
            return ip_address(name).is_loopback or self._is_shared or name in self._names
        return name == "localhost" or name in self._names

    def _identify(self, request: Request) -> Response | None:
        """Sets the request's `caller`, or refuses it."""
        path, tokens = request.scope["path"], self._settings.tokens
        if tokens is None:
            request.state.caller = Caller(self._settings.acting(), read_only=False, has_token=False)
            return None
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        secret = given if scheme.lower() == "bearer" else request.cookies.get(token_cookie(self._settings), "")
        try:
            token = token_for(secret, tokens)
        except InputError as error:
            log.error("tokens_unreadable", message=str(error))
            return error_answer(request, 503, "the server cannot read its file of tokens; its log has the cause")
        if token:
            request.state.caller = Caller(token.name, token.read_only, has_token=True)
        if path in _OPEN_PATHS or path.startswith("/static/"):
            return None
        if token is None:
            return _unknown_caller(request)
        if token.read_only and request.method not in ("GET", "HEAD"):
            return error_answer(request, 403, f"the token of {token.name} is read-only")
        return None


def _unknown_caller(request: Request) -> Response:
    if is_for_a_program(request):
        answer = error_answer(request, 401, 'send a valid token, in the header "Authorization: Bearer TOKEN"')
        answer.headers["WWW-Authenticate"] = "Bearer"
        return answer
    if request.method != "GET":
        return error_answer(
            request, 401, "You are not signed in. Sign in in another tab, and reload this page to send it again."
        )
    return RedirectResponse(f"/sign-in?{urlencode({'back': f'{request.url.path}?{request.url.query}'})}", 303)


def _limited(receive: Receive, most: int, too_large: str) -> Receive:
    """A body that comes in chunks does not say its size."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > most:
            raise HTTPException(413, too_large)
        return message

    return counting
