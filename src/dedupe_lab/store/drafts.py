"""The texts that a language model has drafted for suggestions."""

from typing import Any

from dedupe_lab.store.database import Session


def latest(session: Session, group_id: str) -> dict[str, Any] | None:
    query = "SELECT * FROM drafts WHERE group_id = $1 ORDER BY number DESC LIMIT 1"
    return next(iter(session.rows(query, group_id)), None)


def add(session: Session, group_id: str, draft: str, model: str, question: str, actor: str) -> None:
    """`question` is the hash of what the model was asked."""
    row = {"group_id": group_id, "draft": draft, "model": model, "question": question, "actor": actor}
    session.append("drafts", [row | {"drafted_at": session.now}])
