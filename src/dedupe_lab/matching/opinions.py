"""Puts close calls to a user's judge: several at once, within a budget, and no question twice."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Protocol

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.logs import log
from dedupe_lab.core.messages import option
from dedupe_lab.core.model import Opinion, digest

Ask = Callable[[str, str], Opinion]
Question = tuple[str, str]


class OpinionBook(Protocol):
    """Keeps answers past the end of a run."""

    def recall(self, keys: Collection[str]) -> Mapping[str, Opinion]: ...

    def keep(self, opinions: Mapping[str, Opinion]) -> None: ...


class Consultant:
    """The judge is opened only for a question that has no answer yet."""

    def __init__(
        self, name: str, open_judge: Callable[[], Ask], budget: int, workers: int, books: Sequence[OpinionBook] = ()
    ) -> None:
        self._name, self._open_judge, self._budget, self._workers = name, open_judge, budget, workers
        self._books = books
        self._known: dict[str, Opinion] = {}
        self.calls = 0

    def recall(self, questions: Sequence[Question]) -> list[Opinion | None]:
        """What the judge said before, with no call. The first book learns what only a later one knew."""
        keys = list(map(self._key, questions))
        for at, book in enumerate(self._books):
            found = book.recall(set(keys) - self._known.keys())
            self._known.update(found)
            if at and found:
                self._books[0].keep(found)
        return [self._known.get(key) for key in keys]

    def ask(self, questions: Sequence[Question]) -> tuple[list[Opinion | None], ServiceUnavailable | None]:
        """An opinion for each question that could be answered, and what stopped the rest."""
        keys, outage = list(map(self._key, questions)), None
        new = {key: question for key, question in zip(keys, questions, strict=True) if key not in self._known}
        try:
            self._call(new)
        except ServiceUnavailable as error:
            outage = error
        finally:
            self._keep({key: self._known[key] for key in new if key in self._known})
        return [self._known.get(key) for key in keys], outage

    def _keep(self, opinions: Mapping[str, Opinion]) -> None:
        """A malformed answer may come from a faulty set-up, so a later run asks again."""
        usable = {key: opinion for key, opinion in opinions.items() if opinion.chance is not None}
        for book in self._books:
            book.keep(usable)
        if faults := [opinion.reason for key, opinion in opinions.items() if key not in usable]:
            log.warning(
                "judge_malformed",
                message=f"{len(faults):,} of {len(opinions):,} answers from {self._name} were no chance from 0 to 1, "
                f"so those pairs stay apart. The first: {faults[0]}",
            )

    def _key(self, question: Question) -> str:
        return digest(self._name, sorted(question))[:32]

    def _call(self, questions: Mapping[str, Question]) -> None:
        judge, stopped = self._open_judge(), Event()
        affordable = list(questions)[: max(0, self._budget - self.calls)]

        def answer(key: str) -> None:
            try:
                if not stopped.is_set():
                    self._known[key] = judge(*questions[key])
            except BaseException:
                stopped.set()
                raise

        self.calls += len(affordable)
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                list(pool.map(answer, affordable))
            finally:
                stopped.set()
        if len(affordable) < len(questions):
            raise ServiceUnavailable(
                f"the judge has used its budget of {self._budget:,} calls (see {option('judge_budget')})"
            )
