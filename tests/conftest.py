import json
import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from servers import ServiceStub, firestore_emulator, new_database, postgres_server, program

from dedupe_lab.cli import main


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return os.environ.get("TEST_CACHE") or tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session", autouse=True)
def isolated_settings(shared_cache):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DEDUPE_LAB_")]:
            patch.delenv(name)
        patch.setenv("DEDUPE_LAB_CACHE_DIR", str(shared_cache))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def events(self, name):
        logged = [json.loads(line) for line in self.err.splitlines() if line.startswith("{")]
        return [event for event in logged if event["event"] == name]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["dedupe-lab", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def database_server():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def postgres(database_server):
    return database_server.address


@pytest.fixture
def postgres_store(postgres):
    return new_database(postgres)


@pytest.fixture(params=["duckdb", "postgres"])
def store(request, tmp_path):
    """The address of a store that does not exist yet. A test that takes this is part of the contract of both."""
    return str(tmp_path / "store.duckdb") if request.param == "duckdb" else request.getfixturevalue("postgres_store")


@pytest.fixture(scope="session")
def firestore_host():
    with firestore_emulator() as host:
        yield host


@pytest.fixture
def service(monkeypatch, tmp_path):
    """An embedding and chat service on loopback, which the settings point at."""
    with ServiceStub() as stub:
        monkeypatch.setenv("DEDUPE_LAB_EMBEDDING_URL", stub.url)
        monkeypatch.setenv("DEDUPE_LAB_CACHE_DIR", str(tmp_path / "service-cache"))
        yield stub


@pytest.fixture
def waits(monkeypatch):
    """The pauses that back-off asks for, without the waiting."""
    asked = []
    monkeypatch.setattr("dedupe_lab.core.service.sleep", asked.append)
    return asked


@pytest.fixture
def serve():
    """Gives a client of a server in this process, for a store and settings."""
    from fastapi.testclient import TestClient

    from dedupe_lab.core.settings import load_settings
    from dedupe_lab.server.app import create_app
    from dedupe_lab.workflows.resident import Resident

    with ExitStack() as clients:

        def start(store="s.duckdb", host="127.0.0.1", **settings):
            app = create_app(Resident(load_settings(store=store, **settings)), host)
            return clients.enter_context(TestClient(app, "http://127.0.0.1:8765", follow_redirects=False))

        yield start


@pytest.fixture
def page():
    """A tab of Chromium. It does not outlast the test, since its event loop would be in the way of later ones."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        tab, errors = browser.new_page(), []
        tab.on("console", lambda message: errors.append(message.text) if "Content Security" in message.text else None)
        yield tab
        browser.close()
    assert not errors
