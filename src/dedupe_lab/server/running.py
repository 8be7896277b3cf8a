"""Opens the store and the port, and runs the server."""

import socket
from contextlib import suppress

import uvicorn

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import option
from dedupe_lab.core.settings import Settings
from dedupe_lab.server.app import create_app
from dedupe_lab.server.guard import is_loopback
from dedupe_lab.server.tokens import read_tokens
from dedupe_lab.store.location import database_at
from dedupe_lab.workflows.adoption import store_location
from dedupe_lab.workflows.resident import Resident

_FINISHING_SECONDS = 30


class Listening:
    """Whatever can be wrong with the settings or the port is raised here, before any store is made."""

    def __init__(self, settings: Settings, host: str, port: int) -> None:
        if settings.tokens is None and (not is_loopback(host) or settings.allowed_hosts):
            raise InputError(
                "without tokens, anyone who reaches the server could give verdicts, so it serves only this machine. "
                f"Make one with `dedupe-lab token NAME --tokens FILE`, and add {option('tokens', 'FILE')}"
            )
        if settings.tokens and not read_tokens(settings.tokens):
            raise InputError(f"{settings.tokens} holds no token; add one with `dedupe-lab token NAME`")
        self.made_store = not database_at(store_location(settings), settings.lock_timeout).exists()
        self._socket = _listening_on(host, port)
        resident = Resident(settings)
        self._app, self.store_name = create_app(resident, host), resident.database.name
        shown = (*settings.allowed_hosts, socket.gethostname())[0] if host in ("0.0.0.0", "::", "") else host
        self.address = f"http://{f'[{shown}]' if ':' in shown else shown}:{self._socket.getsockname()[1]}/"

    def run(self) -> None:
        """Until SIGINT or SIGTERM. The requests in hand are finished first."""
        config = uvicorn.Config(
            self._app, log_level="warning", server_header=False, ws="none", timeout_graceful_shutdown=_FINISHING_SECONDS
        )
        with self._socket, suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])


def _listening_on(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise InputError(f"cannot listen on {host}, port {port}: {cause}; choose another --host or --port") from None
    # Otherwise an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
