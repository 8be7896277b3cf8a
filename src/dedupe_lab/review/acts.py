"""What people and replays have done to a suggestion, in words, and how far a reviewer has seen that."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import suggestion_id
from dedupe_lab.core.tables import as_cell
from dedupe_lab.store import corrections, suggestions
from dedupe_lab.store.database import Session
from dedupe_lab.store.groups import SYSTEM_ACTOR


class Seen(NamedTuple):
    """The last number in each of these tables when a page or an answer was made."""

    history: int
    corrections: int
    decisions: int
    diagnoses: int

    @classmethod
    def now(cls, session: Session) -> str:
        return ".".join(str(session.last_number(table)) for table in cls._fields)

    @classmethod
    def read(cls, text: str | None) -> Self | None:
        if text and not re.fullmatch(r"[0-9]{1,15}(?:\.[0-9]{1,15}){3}", text):
            raise InputError("seen must be the value that an earlier answer gave, such as 160.4.349.0")
        return cls(*map(int, text.split("."))) if text else None


class Act(NamedTuple):
    at: Any
    actor: str
    act: str
    notes: str | None

    def __str__(self) -> str:
        said = f"{self.actor} {self.act} on {as_cell(self.at)}"
        return f'{said}, with the note "{self.notes}"' if self.notes else said


def acts_on(session: Session, group_id: str) -> list[Act]:
    """A group's changes of status and its corrections, oldest first."""
    changes = map(status_change, suggestions.history(session, group_id))
    return sorted([*changes, *map(correction, corrections.about(session, [group_id]))], key=lambda act: act.at)


def status_change(row: Mapping[str, Any]) -> Act:
    verb = row["new_status"] if row["previous_status"] else "created"
    return Act(row["timestamp"], row["actor"], f"{verb} {row['suggestion_id']}", row["notes"])


def verdict_on(session: Session, group_id: str) -> Mapping[str, Any]:
    """The group's own last change of status, and not that of one that it absorbed."""
    own = suggestion_id(group_id)
    return [row for row in suggestions.history(session, group_id) if row["suggestion_id"] == own][-1]


def correction(row: Mapping[str, Any]) -> Act:
    ours, theirs = suggestion_id(row["group_id"]), suggestion_id(row["other_group_id"])
    said = {
        "merge": f"merged the suggestion of {row['record_id']} into {theirs}",
        "split": f"split {row['record_id']} off from {theirs}, into {ours}",
        "different": f"marked {ours} and {theirs} as different",
    }
    return Act(row["made_at"], row["actor"], said[row["action"]], row["notes"])


def regrouping(decision: Mapping[str, Any]) -> Act:
    """A decision by which a replay or a join moved a record."""
    said = f"moved {decision['record_id']} into {suggestion_id(decision['group_id'])} in a {decision['action']}"
    return Act(decision["decided_at"], decision["actor"] or SYSTEM_ACTOR, said, decision["notes"])
