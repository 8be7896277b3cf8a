"""What a store has done over time."""

from datetime import timedelta
from typing import Any

from dedupe_lab.store.database import Session

_PERIODS = ((timedelta(hours=2), "minute"), (timedelta(days=3), "hour"), (timedelta(days=90), "day"))


def over_time(session: Session) -> tuple[str, list[dict[str, Any]]]:
    """Volume, merges and their mean similarity by a period that suits the store's age."""
    [(first, last)] = session.run("SELECT min(decided_at), max(decided_at) FROM decisions")
    period = next((name for span, name in _PERIODS if first is None or last - first <= span), "week")
    return period, session.rows(
        f"""SELECT date_trunc('{period}', decided_at AT TIME ZONE 'UTC') AS period, count(*) AS records,
            count(*) FILTER (WHERE outcome = 'merged') AS merged,
            avg(similarity) FILTER (WHERE outcome = 'merged') AS similarity
        FROM decisions WHERE action = 'ingest' GROUP BY 1 ORDER BY 1"""
    )


def growth(session: Session, days: float, limit: int) -> list[dict[str, Any]]:
    """The groups that gained the most traces in the days up to the latest record, with the gain in the span before."""
    last = session.value("SELECT max(queued_at) FROM records") or session.now
    return session.rows(
        f"""SELECT g.group_id, g.status, g.title, g.trace_count,
            count(DISTINCT p.trace_id) FILTER (WHERE r.queued_at > $1) AS gained,
            count(DISTINCT p.trace_id) FILTER (WHERE r.queued_at <= $1) AS gained_before
        FROM placements p JOIN records r ON r.seq = p.seq JOIN groups g ON g.group_id = p.group_id
        WHERE r.queued_at > $2 GROUP BY g.group_id, g.status, g.title, g.trace_count
        HAVING count(*) FILTER (WHERE r.queued_at > $1) > 0 ORDER BY gained DESC, g.group_id LIMIT {limit:d}""",
        last - timedelta(days=days),
        last - timedelta(days=2 * days),
    )


def totals(session: Session) -> dict[str, Any]:
    return session.rows(
        """SELECT (SELECT count(*) FROM placements) AS records, count(*) AS "groups",
            count(*) FILTER (WHERE status = 'pending') AS pending, count(*) FILTER (WHERE recurrences > 0) AS recurred,
            (SELECT count(same) FROM corrections) AS corrections
        FROM groups WHERE merged_into IS NULL"""
    )[0]
