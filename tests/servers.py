"""Real servers on loopback, and a stub that injects faults."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import zlib
from collections import namedtuple
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def missing(reason):
    (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(reason)


def program(name):
    path = os.pathsep.join(filter(None, [os.environ.get("TEST_TOOLS"), os.environ["PATH"]]))
    return shutil.which(name, path=path) or missing(f"{name} is not on PATH or in TEST_TOOLS")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


Postgres = namedtuple("Postgres", "address start stop")


@contextmanager
def postgres_server():
    import psycopg

    initdb, pg_ctl, port = program("initdb"), program("pg_ctl"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        if IS_ROOT:
            shutil.chown(folder, "nobody")

        def run(*command):
            user = "nobody" if IS_ROOT else None
            subprocess.run(
                [*command, "-D", f"{folder}/data"], check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL
            )

        run(initdb, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync")
        start = partial(run, pg_ctl, "start", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        start()
        try:
            address = f"postgresql://tester@127.0.0.1:{port}"
            with psycopg.connect(f"{address}/postgres") as connection:
                if not connection.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
                    missing("this PostgreSQL has no pgvector")
            yield Postgres(address, start, partial(run, pg_ctl, "stop", "-m", "fast"))
        finally:
            run(pg_ctl, "stop", "-m", "immediate")


def new_database(address):
    import psycopg

    name = f"store_{uuid.uuid4().hex}"
    with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{address}/{name}"


@contextmanager
def firestore_emulator():
    listed = subprocess.run(
        [program("dpkg"), "-L", "google-cloud-cli-firestore-emulator"], capture_output=True, text=True
    )
    jar = next((line for line in listed.stdout.splitlines() if line.endswith(".jar")), None)
    if jar is None:
        missing("the package google-cloud-cli-firestore-emulator is not installed")
    port, main = free_port(), "com.google.cloud.datastore.emulator.firestore.CloudFirestore"
    command = [program("java"), "-cp", jar, main, "start", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def chat_server(model):
    port = free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(
        [*command, "--dtype", "float32"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, 300)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@contextmanager
def review_server(store, *flags):
    """The `serve` command, as its own process. Gives its address and the process."""
    command = [sys.executable, "-m", "dedupe_lab", "serve", "--store", store, "--port", "0", "--no-logs", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1].rstrip("/"), process
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ServiceStub:
    """`faults` are used up one a request: None, a status, (status, headers), (status, headers, body), raw bytes,
    or a function of the good reply. A request that holds a key of `refused` always gets that status.

    A text that holds a key of `vectors` gets that vector; any other gets one of its own, far from the rest.
    """

    DIMENSIONS = 64

    def __init__(self):
        self.requests, self.faults, self.vectors, self.down = [], [], {}, False
        self.refused = {}
        stub = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                stub.requests.append(body | {"authorization": self.headers.get("Authorization")})
                status, headers, content = stub._reply(body)
                self.send_response(status)
                for name, value in {"Content-Length": str(len(content)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def _reply(self, body):
        fault = 503 if self.down else self.faults.pop(0) if self.faults else None
        fault = next((status for word, status in self.refused.items() if word in repr(body)), fault)
        if isinstance(fault, int | tuple):
            status, headers, *said = fault if isinstance(fault, tuple) else (fault, {})
            said = said or [{"error": f"refused {self.requests[-1]['authorization']}"}]
            return status, headers, json.dumps(said[0]).encode()
        if "input" in body:
            good = {"data": [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(body["input"])]}
        else:
            good = {"choices": [{"message": {"content": f"diagnosis {len(self.requests)}"}}]}
        return 200, {}, fault if isinstance(fault, bytes) else json.dumps(fault(good) if fault else good).encode()

    def _vector(self, text):
        given = next((vector for word, vector in self.vectors.items() if word in text), None)
        if given is None:
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=self.DIMENSIONS).tolist()
        return [*given, *[0.0] * (self.DIMENSIONS - len(given))]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
