"""What a user's judge has said, kept with the decisions so that a replay asks nothing twice."""

from collections.abc import Collection, Mapping

from dedupe_lab.core.model import Opinion
from dedupe_lab.store.database import Database, among


class StoredOpinions:
    """Answers are written as they come, before their batch, since they were paid for even if the batch fails."""

    def __init__(self, database: Database, read_only: bool = False) -> None:
        self._database, self._read_only = database, read_only

    def recall(self, keys: Collection[str]) -> dict[str, Opinion]:
        with self._database.session() as session:
            # If two processes asked at once, the first answer stands.
            query = f"SELECT question, chance, reason FROM opinions WHERE question {among(1)} ORDER BY number DESC"
            return {key: Opinion(chance, reason) for key, chance, reason in session.run(query, list(keys))}

    def keep(self, opinions: Mapping[str, Opinion]) -> None:
        if self._read_only or not opinions:
            return
        with self._database.session(write=True) as session:
            rows = [
                {"question": key, "chance": opinion.chance, "reason": opinion.reason, "given_at": session.now}
                for key, opinion in opinions.items()
            ]
            session.append("opinions", rows)
