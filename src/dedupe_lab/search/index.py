"""The vectors and postings of a set of records, and the file that keeps them between searches."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import replacing
from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.core.tables import Table
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching.policy import builtin_policy, check_fit
from dedupe_lab.search.filters import Filters
from dedupe_lab.search.lexical import Postings
from dedupe_lab.search.ranking import ALIGNMENT, BLENDS, RERANKED, Ranker, best
from dedupe_lab.text.normalize import clean
from dedupe_lab.text.secrets import mask_secrets

COLUMNS = ("query_id", "rank", "record_id", "score", "title", "location", "filename", "feature_name")

_POSTINGS = ("characters", "words", "body")


@dataclass(frozen=True)
class Query:
    """Either `text`, or the id of the record that the results should be `like`."""

    query_id: str
    text: str = ""
    like: str | None = None


class SearchIndex:
    def __init__(self, described: dict[str, Any], ranker: Ranker, settings: Settings) -> None:
        self._described, self._ranker = described, ranker
        self.entries: list[dict[str, Any]] = described["entries"]
        self.problems: list[str] = described["problems"]
        self.told: list[tuple[str, bool]] = described["told"]
        self.place_of = {entry["record_id"]: at for at, entry in enumerate(self.entries)}
        self._kind = kind_named(described["kind"])
        self._embedder = open_embedder(described["model"], settings)

    @classmethod
    def build(
        cls,
        kind: Kind[Any],
        records: Sequence[Record],
        model: str,
        settings: Settings,
        problems: Sequence[str] = (),
        told: Sequence[tuple[str, bool]] = (),
    ) -> "SearchIndex":
        policy = builtin_policy("guarded", kind, model)
        version = check_fit(
            policy.changed(text_version=settings.text_version or policy.text_version), kind
        ).text_version
        latest = list({record.id: record for record in records}.values())
        entries = [
            {
                "record_id": r.id,
                "title": kind.title(r),
                "location": r.origin,
                "text": kind.search_text(r),
                "steps": kind.steps_of(r),
                **kind.facets(r),
            }
            for r in latest
        ]
        vectors = open_embedder(model, settings).embed([kind.meaning_text(r, version) for r in latest]).vectors
        described = {"kind": kind.name, "model": model, "version": version, "entries": entries, "problems": problems}
        described["told"] = told
        ranker = Ranker.of([entry["text"] for entry in entries], [kind.body_text(r) for r in latest], vectors)
        return cls(described, ranker, settings)

    def evidence(self, queries: Sequence[Query]) -> Iterator[tuple[str, NDArray[np.float64]]]:
        """Each query's type, and its cosines with every record."""
        for query in queries:
            if query.like is not None and query.like not in self.place_of:
                raise InputError(f'there is no record "{query.like}"{self._ids_like(query.like)}')
            if query.like is None and not query.text.strip():
                raise InputError(f"query {query.query_id} is blank")
        masked = {q.text: mask_secrets(clean(q.text), self._kind.masking) for q in queries if not q.like}
        read = {given: self._kind.read_query(text, self._described["version"]) for given, text in masked.items()}
        vectors = dict(zip(read, self._embedder.embed([text for _, text in read.values()]).vectors, strict=True))
        for query in queries:
            if query.like:
                at = self.place_of[query.like]
                yield "like", self._ranker.evidence(self.entries[at]["text"], self._ranker.vectors[at])
            else:
                yield read[query.text][0], self._ranker.evidence(query.text, vectors[query.text])

    def scores(
        self, query: Query, query_type: str, cosines: NDArray[np.float64], allowed: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """For pasted steps, the closest records are looked at again, step by step."""
        scores: NDArray[np.float64] = cosines @ np.array(BLENDS[query_type])
        if query_type == "steps":
            closest = best(scores, allowed, RERANKED)
            scores *= 1 - ALIGNMENT
            fits = self._kind.fits(clean(query.text), [self.entries[at]["steps"] for at in closest])
            scores[closest] += ALIGNMENT * np.array(fits)
        return scores

    def _ids_like(self, typed: str) -> str:
        close = [record_id for record_id in self.place_of if typed.casefold() in record_id.casefold()]
        return f'; did you mean "{close[0]}"?' if close else f'; ids look like "{next(iter(self.place_of))}"'

    def search(self, queries: Sequence[Query], k: int, filters: Filters) -> Table:
        if k < 1:
            raise InputError("k must be 1 or more")
        admitted = np.array([filters.admits(entry) for entry in self.entries])
        rows = []
        for query, (query_type, cosines) in zip(queries, self.evidence(queries), strict=True):
            scores, allowed = self.scores(query, query_type, cosines, admitted), admitted.copy()
            if query.like:
                allowed[self.place_of[query.like]] = False
            for rank, at in enumerate(best(scores, allowed, k), 1):
                rows.append(
                    {"query_id": query.query_id, "rank": rank, "score": round(float(scores[at]), 6)} | self.entries[at]
                )
        return Table.of(rows, COLUMNS)

    def save(self, path: Path, stamp: str) -> None:
        arrays: dict[str, Any] = {
            f"{name}_{part.name}": getattr(getattr(self._ranker, name), part.name)
            for name in _POSTINGS
            for part in fields(Postings)
        }
        described = np.frombuffer(json.dumps(self._described).encode(), dtype=np.uint8)
        with replacing(path) as scratch:
            np.savez(scratch, stamp=stamp, described=described, vectors=self._ranker.vectors, **arrays)

    @classmethod
    def load(cls, path: Path, stamp: str, settings: Settings) -> "SearchIndex | None":
        """None if the file is missing, out of date or damaged."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                if saved["stamp"] != stamp:
                    return None
                postings = (
                    Postings(*(saved[f"{name}_{part.name}"] for part in fields(Postings))) for name in _POSTINGS
                )
                return cls(json.loads(saved["described"].tobytes()), Ranker(saved["vectors"], *postings), settings)
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return None
