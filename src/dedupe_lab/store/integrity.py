"""The store's invariants, each as a query for the rows that break it."""

from dedupe_lab.core.tables import Table
from dedupe_lab.store.database import Session

_THROUGH = "(SELECT CAST(value AS BIGINT) FROM meta WHERE name = 'decided_through')"
_STEPS = """(SELECT *, lag(new_status) OVER (PARTITION BY group_id ORDER BY number) AS before,
    row_number() OVER (PARTITION BY group_id ORDER BY number DESC) AS age FROM history)"""


def _no_gaps(table: str, key: str) -> str:
    return (
        f"SELECT {key} FROM (SELECT {key}, row_number() OVER (ORDER BY {key}) AS place FROM {table}) t WHERE "
        f"{key} <> place"
    )


INVARIANTS = {
    "no record is missing from the queue": _no_gaps("records", "seq"),
    "no decision is missing": _no_gaps("decisions", "number"),
    "no history row is missing": _no_gaps("history", "number"),
    "each record key is stored once": (
        "SELECT record_id FROM records GROUP BY record_id, content_hash HAVING count(*) > 1"
    ),
    "each record out of the queue was decided once": f"""SELECT r.record_id FROM records r
        LEFT JOIN decisions d ON d.seq = r.seq AND d.action = 'ingest' GROUP BY r.seq, r.record_id
        HAVING count(d.number) <> CASE WHEN r.seq <= {_THROUGH} THEN 1 ELSE 0 END""",
    "each record is where its latest decision put it": """SELECT coalesce(d.seq, p.seq)
        FROM (SELECT * FROM decisions WHERE number IN (SELECT max(number) FROM decisions GROUP BY seq)) d
        FULL JOIN placements p ON p.seq = d.seq
        WHERE p.decision IS DISTINCT FROM d.number OR p.group_id IS DISTINCT FROM d.group_id""",
    "each record is in a live group": """SELECT p.seq FROM placements p LEFT JOIN groups g ON g.group_id = p.group_id
        WHERE g.group_id IS NULL OR g.merged_into IS NOT NULL""",
    "each group's counts and severity follow from its records": """SELECT g.group_id FROM groups g LEFT JOIN (
            SELECT p.group_id, count(*) AS records, count(DISTINCT r.trace_id) AS traces, max(r.severity) AS severity
            FROM placements p JOIN records r ON r.seq = p.seq GROUP BY p.group_id
        ) c ON c.group_id = g.group_id
        WHERE g.merged_into IS NULL AND (g.record_count IS DISTINCT FROM c.records
            OR g.trace_count IS DISTINCT FROM c.traces OR g.severity IS DISTINCT FROM c.severity)""",
    "each group holds its first record": """SELECT g.group_id FROM groups g
        LEFT JOIN placements p ON p.seq = g.founder_seq AND p.group_id = g.group_id
        WHERE g.merged_into IS NULL AND p.seq IS NULL""",
    "each absorbed id leads to a live group": """SELECT g.group_id FROM groups g
        LEFT JOIN groups t ON t.group_id = g.merged_into
        WHERE g.merged_into IS NOT NULL AND (t.group_id IS NULL OR t.merged_into IS NOT NULL)""",
    "each status follows from its history": f"""SELECT g.group_id FROM groups g
        LEFT JOIN {_STEPS} h ON h.group_id = g.group_id AND h.age = 1 WHERE g.status IS DISTINCT FROM h.new_status""",
    "each history starts pending and has at most one verdict": f"""SELECT group_id FROM {_STEPS} h
        WHERE previous_status IS DISTINCT FROM before OR actor IS NULL OR before IN ('approved', 'rejected')
            OR (before IS NULL) <> (new_status = 'pending')""",
    "each link joins two live groups": """SELECT l.seq FROM links l
        LEFT JOIN groups a ON a.group_id = l.group_id AND a.merged_into IS NULL
        LEFT JOIN groups b ON b.group_id = l.other_group_id AND b.merged_into IS NULL
        WHERE a.group_id IS NULL OR b.group_id IS NULL OR a.group_id = b.group_id""",
    "no link joins two groups that were marked as different": """SELECT l.seq FROM corrections c
        JOIN placements a ON a.seq = c.seq JOIN placements b ON b.seq = c.other_seq
        JOIN links l ON least(l.group_id, l.other_group_id) = least(a.group_id, b.group_id)
            AND greatest(l.group_id, l.other_group_id) = greatest(a.group_id, b.group_id)
        WHERE c.action = 'different'""",
    "each vector belongs to a decided record and has the store's size": """SELECT m.seq FROM members m
        LEFT JOIN placements p ON p.seq = m.seq WHERE p.seq IS NULL
        OR octet_length(m.vector) IS DISTINCT FROM (SELECT octet_length(vector) FROM members WHERE number = 1)""",
    "each search key has its vector": (
        "SELECT k.seq FROM member_keys k LEFT JOIN members m ON m.seq = k.seq WHERE m.seq IS NULL"
    ),
    "each decision's policy is stored": """SELECT number FROM decisions
        WHERE policy_id IS NOT NULL AND policy_id NOT IN (SELECT policy_id FROM policies)""",
    "each diagnosis has its failure": """SELECT d.number FROM diagnoses d LEFT JOIN failures f ON f.number = d.failure
        WHERE f.number IS NULL""",
}


def check(session: Session) -> Table:
    rows = []
    for invariant, query in INVARIANTS.items():
        broken = session.column(query)
        rows.append({"invariant": invariant, "holds": not broken, "broken": len(broken), "examples": broken[:5]})
    return Table.of(rows)
