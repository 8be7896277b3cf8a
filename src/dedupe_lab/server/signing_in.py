"""A browser gives its token once, and keeps it in a cookie that scripts cannot read."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dedupe_lab.server.callers import token_cookie
from dedupe_lab.server.rendering import back_to, page
from dedupe_lab.server.tokens import token_for

router = APIRouter(include_in_schema=False)
_SIGNED_IN_SECONDS = 30 * 24 * 3600


@router.get("/sign-in")
def form(request: Request, back: str = "/") -> Response:
    if request.app.state.resident.settings.tokens is None:
        return back_to(back)
    return page(request, "sign_in.html", back=back, was_refused=False)


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/") -> Response:
    settings = request.app.state.resident.settings
    if not (settings.tokens and token_for(token, settings.tokens)):
        return page(request, "sign_in.html", 401, back=back, was_refused=True)
    answer, is_encrypted = back_to(back), request.url.scheme == "https"
    answer.set_cookie(
        token_cookie(settings), token.strip(), _SIGNED_IN_SECONDS, secure=is_encrypted, httponly=True, samesite="lax"
    )
    return answer


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    answer = back_to("/sign-in")
    answer.delete_cookie(token_cookie(request.app.state.resident.settings))
    return answer
