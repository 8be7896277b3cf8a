"""The failure or lookup that a user names, by its content or by an id."""

import os
from typing import Any

from dedupe_lab.core.errors import NotFound
from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.sources.inputs import is_standard_input
from dedupe_lab.sources.readers import Source, is_path
from dedupe_lab.store import diagnoses
from dedupe_lab.store.database import Database, Session
from dedupe_lab.text.normalize import clean
from dedupe_lab.workflows.reuse.failures import read_failure


def names_a_lookup(failure: Source) -> bool:
    """A test's id may be too long for a file's name, which only os.path takes calmly."""
    return is_path(failure) and not (is_standard_input(failure) or os.path.isfile(failure))  # noqa: PTH113


def named_failure(failure: Source, database: Database, settings: Settings) -> Record:
    if not names_a_lookup(failure):
        return read_failure(failure, settings)
    with database.session() as session:
        try:
            return looked_up_failure(session, str(failure))
        except NotFound:
            raise NotFound(f'"{failure}" is no file, and no lookup or failure in the store has that id') from None


def looked_up_failure(session: Session, typed: str) -> Record:
    [record] = diagnoses.failures(session, [find_lookup(session, typed)["failure"]]).values()
    return record


def find_lookup(session: Session, typed: str) -> dict[str, Any]:
    rows = session.rows(
        "SELECT * FROM lookups WHERE 'l-' || number = $1 OR failure_id = $1 ORDER BY number DESC LIMIT 1", clean(typed)
    )
    if not rows:
        raise NotFound(f'no lookup or failure in the store has the id "{typed}"')
    return rows[0]
