"""Twenty clients and a command-line ingest work on one store, while its server is killed twice."""

import json
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from common import COMMAND, Server, print_row, spliced

import dedupe_lab as dl
from dedupe_lab.server.tokens import add_token
from dedupe_lab.store.location import database_at

CLIENTS = 20
# Each kind of write as the store holds it. A client's note is never used twice, so it names the write. The "lookup id"
# and the "diagnosis text" show a loss, and the "lookup" and the "diagnosis" a double.
STORED = {
    "record": "SELECT record_id FROM records",
    "lookup": "SELECT failure_id || ' ' || outcome || ' ' || coalesce(diagnosis, 0) FROM lookups",
    "lookup id": "SELECT 'l-' || number || ' ' || failure_id FROM lookups",
    "diagnosis": "SELECT diagnosis || ' ' || failure FROM diagnoses",
    "diagnosis text": "SELECT DISTINCT diagnosis FROM diagnoses",
    "verdict": "SELECT notes FROM history WHERE previous_status IS NOT NULL AND notes NOT LIKE 'took over%'",
    # A split copies a "different", with its note and with no `same`, to the record that stays.
    "correction": "SELECT notes FROM corrections WHERE same IS NOT NULL",
}


class Client:
    """Sends each request until it is answered, and one in five again, as if that answer had been lost."""

    def __init__(self, number: int, address: str, token: str, texts: list[str]) -> None:
        self._name, self._texts, self._chance = f"c{number}", texts, random.Random(number)
        self._http = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=300)
        self.acknowledged: list[tuple[str, str]] = []
        self.statuses: Counter[object] = Counter()

    def work(self, until: float) -> None:
        steps, turn = (self._ingest, self._look_up, self._give_verdict, self._correct), 0
        while time.monotonic() < until:
            self._chance.choice(steps)(f"{self._name}-{(turn := turn + 1)}")

    def _send(self, method: str, path: str, body: object = None) -> httpx.Response:
        while True:
            try:
                answer = self._http.request(method, f"/api/{path}", json=body)
                self.statuses[answer.status_code] += 1
                return answer
            except httpx.TransportError:
                self.statuses["no answer"] += 1
                time.sleep(0.5)

    def _post(self, path: str, body: object) -> dict | None:
        answer = self._send("POST", path, body)
        if answer.is_success and self._chance.random() < 0.2:
            self._send("POST", path, body)
        return answer.json() if answer.is_success else None

    def _failure(self, name: str) -> dict:
        return failure(name, self._chance.choice(self._texts))

    def _ingest(self, name: str) -> None:
        rows = [self._failure(f"{name}-{at}") for at in range(5)]
        if self._post("ingest", rows):
            self.acknowledged += [("record", row["id"]) for row in rows]

    def _look_up(self, name: str) -> None:
        for found in (self._post("lookup", self._failure(name)) or {}).get("lookups", ()):
            self.acknowledged.append(("lookup id", f"{found['lookup_id']} {name}"))
            if not found["diagnosis"] and self._post("record", {"lookup_id": found["lookup_id"], "diagnosis": name}):
                self.acknowledged.append(("diagnosis text", name))

    def _top_of_queue(self, query: str) -> tuple[list[dict], str]:
        """All clients look at the same few, so that they clash."""
        queue = self._send("GET", f"suggestions?limit=8&{query}").json()
        return self._chance.sample(queue["suggestions"], len(queue["suggestions"])), queue["seen"]

    def _give_verdict(self, name: str) -> None:
        rows, seen = self._top_of_queue("status=pending&sort=oldest")
        body = {"suggestion_ids": [row["suggestion_id"] for row in rows[:1]], "notes": name, "seen": seen}
        if rows and self._post(self._chance.choice(["approve", "reject"]), body):
            self.acknowledged.append(("verdict", name))

    def _correct(self, name: str) -> None:
        rows, seen = self._top_of_queue("status=pending&sort=size")
        if len(rows) < 2:
            return
        one, other = (row["suggestion_id"] for row in rows[:2])
        # Somebody else may already have made the very same correction, and then this one rightly stores nothing.
        shown = self._send("GET", f"suggestions/{one}").json()
        if any(other in event["act"] or event["actor"] == self._name for event in shown["history"]):
            return
        path, body = self._chance.choice(
            [
                ("merge", {"suggestion_ids": [one], "into": other}),
                ("different", {"suggestion_id": one, "other_id": other}),
                ("split", {"record_ids": [shown["traces"][-1]["record_id"]]}),
            ]
        )
        if self._post(path, body | {"notes": name, "seen": seen}):
            self.acknowledged.append(("correction", name))


def failure(name: str, text: str) -> dict:
    return {"id": name, "errors": [f"error: {text}"], "job": "build"}


def command_line(store: str, source: Path, texts: list[str], until: float) -> tuple[list[tuple[str, str]], list[float]]:
    """Ingests 200 records at a time. Gives those that were acknowledged, and how long each ingest took."""
    acknowledged, times = [], []
    while (started := time.monotonic()) < until:
        rows = [failure(f"cli{len(times)}-{at}", random.choice(texts)) for at in range(200)]
        source.write_text(json.dumps(rows))
        subprocess.run([*COMMAND, "ingest", source, "--store", store, "--no-logs"], check=True, capture_output=True)
        acknowledged += [("record", row["id"]) for row in rows]
        times.append(time.monotonic() - started)
        time.sleep(10)
    return acknowledged, times


def crowd(store: str, scratch: Path, titles: list[str], seconds: float) -> None:
    texts, tokens = spliced(titles, 3000), scratch / "tokens.toml"
    dl.ingest([failure(f"first-{at}", text) for at, text in enumerate(texts[:100])], store)
    secrets = [add_token(tokens, f"c{number}", False) for number in range(CLIENTS)]
    with Server(store, "--tokens", tokens) as server, ThreadPoolExecutor(CLIENTS + 1) as threads:
        clients = [Client(number, server.address, secret, texts) for number, secret in enumerate(secrets)]
        until = time.monotonic() + seconds
        working = [threads.submit(client.work, until) for client in clients]
        ingests = threads.submit(command_line, store, scratch / "batch.json", texts, until)
        for _ in range(2):
            time.sleep(seconds * random.uniform(0.25, 0.4))
            server.kill_and_restart()
        for one in working:
            one.result()
        from_commands, times = ingests.result()
    acknowledged = [*from_commands, *(write for client in clients for write in client.acknowledged)]
    with database_at(store).session() as session:
        stored = Counter((kind, value) for kind, query in STORED.items() for value in session.column(query))
    statuses = sum((client.statuses for client in clients), Counter())
    faults = {
        "Lost": [write for write in acknowledged if write not in stored],
        "Doubled": [write for write, count in stored.items() if count > 1],
        "Invariants broken": [row["invariant"] for row in dl.open_store(store).check() if not row["holds"]],
        "Errors of the server": [status for status in statuses.elements() if status in range(500, 600)],
    }
    print_row("Under the crowd", "Count", header=True)
    print_row("Requests, by their answer", dict(statuses))
    print_row("Acknowledged writes", dict(Counter(kind for kind, _ in acknowledged)))
    print_row("Command-line ingests", f"{len(times)}, of which the slowest took {max(times):.0f} s")
    for name, found in faults.items():
        print_row(name, f"{len(found)}, such as {found[0]}" if found else 0)
    if any(faults.values()):
        raise SystemExit(1)
