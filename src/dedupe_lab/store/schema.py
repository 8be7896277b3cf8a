"""The tables, and the migrations between formats. The SQL here runs on both databases."""

FORMAT = 3

TEXT, INT, REAL, FLAG, TIME, BYTES = "TEXT", "BIGINT", "DOUBLE PRECISION", "BOOLEAN", "TIMESTAMPTZ", "BYTEA"


def _columns(**by_type: str) -> dict[str, str]:
    types = {"text": TEXT, "int": INT, "real": REAL, "flag": FLAG, "time": TIME, "bytes": BYTES}
    return {name: types[kind] for kind, names in by_type.items() for name in names.split()}


# Each table's first column orders its rows. `seq` is a record's place in the queue, wherever it appears.
TABLES = {
    "meta": _columns(text="name value"),
    "policies": _columns(text="policy_id document"),
    "adapters": _columns(text="adapter", bytes="weights"),
    # Append-only.
    "opinions": _columns(int="number", text="question reason", real="chance", time="given_at"),
    "records": _columns(
        int="seq revision severity",
        text="record_id content_hash fields metadata origin title trace_id type",
        time="queued_at",
    ),
    "decisions": _columns(
        int="number seq",
        text="action outcome group_id policy_id matched_record_id reason links evidence actor notes",
        real="similarity score",
        time="decided_at",
    ),
    "history": _columns(int="number", text="group_id previous_status new_status actor notes", time="changed_at"),
    # The present state, which follows from the tables above.
    "placements": _columns(int="seq decision severity", text="group_id trace_id", time="added_at"),
    "groups": _columns(
        int="founder_seq severity record_count trace_count recurrences verdict_through",
        text="group_id title type status merged_into",
        time="created_at updated_at",
    ),
    "links": _columns(int="seq", text="group_id other_group_id reason", real="score likelihood"),
    "members": _columns(int="number seq unread", flag="indexed", bytes="vector"),
    "member_keys": _columns(int="seq key"),
    "rejects": _columns(
        int="number row_number", text="reject_key source field reason content record_id", time="seen_at mended_at"
    ),
    "corrections": _columns(int="number seq other_seq", flag="same", text="action actor notes", time="made_at"),
    "drafts": _columns(int="number", text="group_id draft model question actor", time="drafted_at"),
    "audits": _columns(
        int="number decision other_seq", text="policy_id verdict actor notes", time="drawn_since drawn_at judged_at"
    ),
    "confirmations": _columns(int="number decision", text="policy_id", time="confirmed_at"),
    "polled_files": _columns(int="number", text="stamp"),
    # Reuse of CI diagnoses.
    "failures": _columns(int="number", text="failure_id content_hash prompt_hash fields", time="seen_at"),
    "failure_vectors": _columns(int="number failure unread", text="derivation", bytes="vector key_hashes"),
    "diagnoses": _columns(int="number failure", text="diagnosis method actor", time="recorded_at"),
    "lookups": _columns(
        int="number failure diagnosis", text="failure_id outcome criterion reason", real="similarity", time="looked_at"
    ),
    "feedback": _columns(int="number lookup", flag="wrong", text="actor notes", time="given_at"),
}

# PostgreSQL alone gets these. DuckDB scans columns fast, and its indexes slow every write.
UNIQUE_INDEXES = [
    "meta (name)",
    "records (seq)",
    "records (record_id, content_hash)",
    "decisions (number)",
    "history (number)",
    "placements (seq)",
    "groups (group_id)",
    "members (number)",
    "members (seq)",
    "failures (number)",
    "diagnoses (number)",
    "lookups (number)",
]
INDEXES = [
    "decisions (seq)",
    "history (group_id)",
    "placements (group_id)",
    "placements (trace_id)",
    "groups (status, severity)",
    "groups (type, severity)",
    "links (group_id)",
    "links (other_group_id)",
    "member_keys (key)",
    "opinions (question)",
    "failure_vectors (failure)",
    "diagnoses (failure)",
    "lookups (diagnosis)",
    "lookups (failure)",
    "failures (content_hash)",
    "failures (prompt_hash)",
]


def _create(table: str) -> str:
    columns = ", ".join(f"{name} {kind}" for name, kind in TABLES[table].items())
    return f"CREATE TABLE IF NOT EXISTS {table} ({columns})"


def create_statements() -> list[str]:
    return list(map(_create, TABLES))


# MIGRATIONS[n] holds the statements that turn format n into format n + 1. A dry run applies them to a copy
# that already has the new tables.
MIGRATIONS: dict[int, list[str]] = {
    1: [
        f"ALTER TABLE failure_vectors ADD COLUMN IF NOT EXISTS key_hashes {BYTES}",
        f"ALTER TABLE links ADD COLUMN IF NOT EXISTS likelihood {REAL}",
        f"ALTER TABLE audits ADD COLUMN IF NOT EXISTS notes {TEXT}",
        # The last record whose key was made with format 1's masks.
        "DELETE FROM meta WHERE name = 'format_1_through'",
        f"INSERT INTO meta SELECT 'format_1_through', CAST(coalesce(max(seq), 0) AS {TEXT}) FROM records",
        _create("adapters"),
        _create("opinions"),
    ],
    2: [
        f"ALTER TABLE corrections ADD COLUMN IF NOT EXISTS action {TEXT}",
        "UPDATE corrections SET action = CASE WHEN same THEN 'merge' ELSE 'split' END WHERE action IS NULL",
        _create("drafts"),
    ],
}
