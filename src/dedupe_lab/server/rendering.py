"""Pages, redirects and error answers. The templates escape all text."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dedupe_lab.core.tables import as_cell, counted, printable
from dedupe_lab.text.diff import marked
from dedupe_lab.text.normalize import clean, shorten
from dedupe_lab.text.secrets import mask_secrets

_NEWS_COOKIE = "news"
_HEADINGS = {404: "Not found", 500: "Something went wrong"}


def _plain(value: Any) -> Any:
    """Characters that would reorder or hide the text around them are spelled out."""
    return (
        printable(value) if isinstance(value, str) and not isinstance(value, Markup) else "" if value is None else value
    )


_templates = Environment(
    loader=PackageLoader("dedupe_lab.server"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_plain,
)
_templates.filters |= {"cell": as_cell, "counted": counted, "thousands": "{:,}".format}
_templates.globals["marked"] = lambda one, other: marked(printable(one), printable(other))


def is_for_a_program(request: Request) -> bool:
    return str(request.scope["path"]).startswith(("/api/", "/openapi.json"))


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    def link(path: str = request.scope["path"], **changes: Any) -> str:
        """This page's address with some parameters changed. None drops one."""
        query = urlencode(
            {name: value for name, value in {**request.query_params, **changes}.items() if value is not None}
        )
        return f"{quote(path)}?{query}" if query else quote(path)

    caller = getattr(request.state, "caller", None)
    known = {"caller": caller, "path": request.scope["path"], "link": link, "may_act": caller and not caller.read_only}
    news = unquote(request.cookies.get(_NEWS_COOKIE, ""))
    answer = HTMLResponse(_templates.get_template(template).render(**known, news=news, **values), status)
    if news:
        answer.delete_cookie(_NEWS_COOKIE)
    return answer


def local(address: str) -> str:
    """A form names the page to go back to, which must not be another site's."""
    return address if address.startswith("/") and address[1:2] not in ("/", "\\") and address.isprintable() else "/"


def back_to(address: str, news: str = "") -> Response:
    """The next page shows the `news` once."""
    answer = RedirectResponse(local(address), 303)
    if news:
        answer.set_cookie(_NEWS_COOKIE, quote(shorten(news, 300)), max_age=60, httponly=True, samesite="strict")
    return answer


def refusal_page(request: Request, status: int, reasons: Sequence[str], done: str = "") -> Response:
    """It shows again what the person had typed, so that it is not lost."""
    form = getattr(request.state, "form", None)
    return page(
        request,
        "refusal.html",
        status,
        heading="Done in part" if done else _HEADINGS.get(status, "Nothing was changed"),
        reasons=[mask_secrets(clean(reason), "generated") for reason in reasons],
        done=done,
        typed=form.typed if form else "",
        back=local(form.back) if form else "/",
    )


def error_answer(request: Request, status: int, message: str) -> Response:
    if is_for_a_program(request):
        return JSONResponse({"error": mask_secrets(clean(message), "generated")}, status)
    return refusal_page(request, status, [message])
