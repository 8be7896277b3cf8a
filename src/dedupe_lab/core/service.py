"""A client for OpenAI-compatible endpoints, with the specification's back-off."""

import os
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext
from time import sleep, time
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from dedupe_lab.core.errors import InputError, ServiceUnavailable
from dedupe_lab.core.logs import log

RETRIES = 3
# A service that asks for a longer pause gets it from the next cycle.
LONGEST_WAIT_SECONDS = 120


class Busy(ServiceUnavailable):
    """The service says that it takes no requests for now, whatever they hold."""


class Throttled(Busy):
    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(InputError):
    """The service will not take this request, however often it is sent."""


class Service:
    def __init__(self, url: str, path: str, key_variable: str, timeout: float) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise InputError(f"the address for {path} must start with http:// or https://")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(path) + path)
        # Without user, password and query, any of which may hold a secret.
        self.address = str(self._url.copy_with(userinfo=b"", query=None))
        self._key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{key_variable} holds characters that a key cannot have")
        self._client = httpx.Client(
            verify=_certificates(),
            timeout=timeout,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
        )
        self._retrying = Retrying(
            retry=retry_if_exception_type(Throttled),
            stop=stop_after_attempt(RETRIES + 1),
            wait=_pause,
            sleep=sleep,
            before_sleep=lambda state: log.warning(
                "service_throttled", service=self.address, wait_seconds=_pause(state)
            ),
            reraise=True,
        )

    def post(self, body: dict[str, Any]) -> Any:
        return self._retrying(self._post_once, body)

    def chat(self, model: str, instruction: str, prompt: str, whole: bool = False, **options: Any) -> Any:
        """The content of the reply's message. If it must be `whole`, one that the service cut off is an outage."""
        messages = [{"role": "system", "content": instruction}, {"role": "user", "content": prompt}]
        reply = self.post({"model": model, "messages": messages, **options})
        try:
            content, ending = reply["choices"][0]["message"]["content"], reply["choices"][0].get("finish_reason")
        except (KeyError, IndexError, TypeError):
            raise ServiceUnavailable(f"{self.address} sent a reply with no message") from None
        if whole and ending in ("length", "content_filter"):
            raise ServiceUnavailable(f"{self.address} cut its answer off (finish_reason {ending})")
        return content

    def _post_once(self, body: dict[str, Any]) -> Any:
        try:
            reply = self._client.post(self._url, json=body)
        except httpx.HTTPError as error:
            raise ServiceUnavailable(f"{self.address} did not answer ({type(error).__name__})") from None
        answered = f"{self.address} answered {reply.status_code}"
        retry_after = max(0.0, _seconds(reply.headers.get("Retry-After", "")))
        if reply.status_code in (401, 403):
            # A firewall answers 403 to a text that it dislikes.
            raise (Refused if reply.status_code == 403 else InputError)(
                f"{answered}: check the key in {self._key_variable}"
            )
        if reply.status_code == 429 and "insufficient_quota" in reply.text:
            raise InputError(f"{answered}: the key's quota is used up (insufficient_quota): {self._detail(reply)}")
        if (
            reply.status_code == 429 or (reply.status_code == 503 and retry_after)
        ) and retry_after <= LONGEST_WAIT_SECONDS:
            raise Throttled(answered, retry_after)
        if reply.status_code in (429, 503):
            raise Busy(answered)
        if reply.status_code == 408 or reply.is_server_error:
            raise ServiceUnavailable(answered)
        if not reply.is_success:
            raise (Refused if reply.status_code in (400, 413, 422) else InputError)(
                f"{answered}: {self._detail(reply)}"
            )
        try:
            return reply.json()
        except ValueError:
            raise ServiceUnavailable(f"{self.address} sent a reply that is not JSON") from None

    def _detail(self, reply: httpx.Response) -> str:
        return " ".join((reply.text.replace(self._key, "[key]") if self._key else reply.text).split())[:200]


@cache
def _certificates() -> SSLContext:
    """Reading them takes longer than a request to a local service."""
    return httpx.create_ssl_context()


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(2.0 ** (state.attempt_number - 1), error.retry_after if isinstance(error, Throttled) else 0)


def _seconds(retry_after: str) -> float:
    """Retry-After is a number of seconds or a date."""
    try:
        return (
            float(retry_after) if retry_after[:1].isdigit() else parsedate_to_datetime(retry_after).timestamp() - time()
        )
    except ValueError:
        return 0.0
