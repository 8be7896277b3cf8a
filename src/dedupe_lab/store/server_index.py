"""The vector index of a PostgreSQL store: a pgvector table that follows the members table. It only proposes."""

from collections.abc import Callable, Iterable

import numpy as np

from dedupe_lab.embedding.encoder import Vectors
from dedupe_lab.matching.exact import SLACK, SPARE, Labelled
from dedupe_lab.store.database import Database, Session

# The server searches for one vector at a time, so it needs a graph sooner than the local index does.
EXACT_LIMIT = 20_000
_MEMBERS_PER_READ = 5000
_MOST_INDEXED_DIMENSIONS = 2000


class ServerIndex:
    def __init__(self, database: Database) -> None:
        self._database = database

    def nearest(self, vectors: Vectors, count: int, floor: float) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in vectors]
        if not found:
            return found
        with self._database.session(write=True) as session:
            _follow_members(session, vectors.shape[1])
            session.run("SET LOCAL hnsw.ef_search = 100; SET LOCAL hnsw.iterative_scan = strict_order")
            rows = session.run(
                """SELECT q.place, n.seq, -n.distance FROM unnest($1::text[]::vector[]) WITH ORDINALITY q (v, place),
                LATERAL (
                    SELECT seq, embedding <#> q.v AS distance FROM member_vectors ORDER BY embedding <#> q.v LIMIT $2
                ) n ORDER BY q.place, n.distance""",
                [_literal(vector) for vector in vectors],
                count + SPARE,
            )
        for place, seq, cosine in rows:
            if cosine >= floor - SLACK or not found[place - 1]:
                found[place - 1].append(seq)
        return found

    def search_ahead(self, coming: Callable[[], Iterable[Vectors]], count: int, expected: Labelled) -> None:
        """The server searches under the writer's lock."""

    def catch_up(self) -> None:
        """The table is shared, so it is brought up to date under the writer's lock, in `nearest`."""

    def save(self) -> None:
        """The server keeps it."""


def _follow_members(session: Session, dimensions: int) -> None:
    generation = session.meta()["generation"]
    if session.value("SELECT obj_description(to_regclass('member_vectors'), 'pg_class')") != generation:
        session.run("DROP TABLE IF EXISTS member_vectors")
        session.run(
            f"CREATE TABLE member_vectors (number BIGINT PRIMARY KEY, seq BIGINT, embedding vector({dimensions}))"
        )
        session.run(f"COMMENT ON TABLE member_vectors IS '{bytes.fromhex(generation).hex()}'")
    while rows := session.run(
        """SELECT number, seq, vector FROM members
        WHERE indexed AND number > (SELECT coalesce(max(number), 0) FROM member_vectors) ORDER BY number LIMIT $1""",
        _MEMBERS_PER_READ,
    ):
        session.run(
            "INSERT INTO member_vectors SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::text[])::vector",
            [number for number, _, _ in rows],
            [seq for _, seq, _ in rows],
            [_literal(np.frombuffer(vector, dtype=np.float32)) for _, _, vector in rows],
        )
    if session.last_number("members") > EXACT_LIMIT and dimensions <= _MOST_INDEXED_DIMENSIONS:
        session.run("CREATE INDEX IF NOT EXISTS member_graph ON member_vectors USING hnsw (embedding vector_ip_ops)")


def _literal(vector: Vectors) -> str:
    from pgvector import Vector

    return str(Vector(vector).to_text())
