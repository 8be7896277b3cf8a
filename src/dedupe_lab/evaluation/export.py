"""What people have said about a store's records, as a data set for `calibrate` and `train`."""

from dataclasses import replace
from pathlib import Path

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import save_jsonl
from dedupe_lab.evaluation.datasets import Dataset
from dedupe_lab.evaluation.labels import Pair
from dedupe_lab.store import audits, records
from dedupe_lab.store.database import Database
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.prepare import record_row


def export_labels(database: Database, engine: Engine, folder: Path) -> int:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and is not overwritten; export into a new folder")
    writer = Writer("correct export", keeps_receipts=False)
    dataset = stored_dataset(database, engine)
    save_jsonl(map(record_row, dataset.records), folder / "records.jsonl", writer)
    save_jsonl((pair.row() for pair in dataset.pairs), folder / "pairs.jsonl", writer)
    return len(dataset.pairs)


def stored_dataset(database: Database, engine: Engine) -> Dataset:
    """The store's records, and its corrections and audit verdicts as pairs."""
    with database.session() as session:
        stored = dict(records.between(session, engine.kind.name, 0, records.decided_through(session)))
        said = audits.human_verdicts(session)
    latest = {record.id: seq for seq, record in stored.items()}
    name = {seq: r.id if latest[r.id] == seq else f"{r.id}@{r.revision}" for seq, r in stored.items()}
    pairs = [
        Pair(
            name[row["seq"]],
            name[row["other_seq"]],
            row["same"],
            row["notes"] or "",
            row["sampling"],
            row["policy_id"],
            row["actor"],
        )
        for row in said
    ]
    named = [replace(record, id=name[seq]) for seq, record in stored.items()]
    return Dataset(database.name, engine.kind, named, pairs=_newest_that_agree(pairs))


def _newest_that_agree(pairs: list[Pair]) -> list[Pair]:
    """People change their minds: of verdicts that cannot all be true, the later ones stand."""
    together: dict[str, set[str]] = {}
    kept: dict[frozenset[str], Pair] = {}
    for pair in reversed(pairs):
        ours, theirs = (together.setdefault(record_id, {record_id}) for record_id in (pair.a, pair.b))
        joined = ours | theirs
        barred = any(not other.same and other.key <= joined for other in kept.values()) if pair.same else ours is theirs
        if pair.key not in kept and pair.a != pair.b and not barred:
            kept[pair.key] = pair
            together.update(dict.fromkeys(joined, joined) if pair.same else {})
    return list(kept.values())[::-1]
