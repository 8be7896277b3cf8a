"""A policy, with the kind and the models that it names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.machine import collecting_between_batches
from dedupe_lab.core.messages import tell
from dedupe_lab.core.model import Decision, Record, digest
from dedupe_lab.core.progress import progress
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.embedding.own import OWN_PREFIX
from dedupe_lab.embedding.static import static_folder
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import KINDS, kind_named
from dedupe_lab.matching import pipeline
from dedupe_lab.matching.items import Item, Queued, embed_available
from dedupe_lab.matching.judges import Judges, RuleFindings, Verify
from dedupe_lab.matching.opinions import OpinionBook
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.two_sets import decide_against
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.secrets import is_secret_field
from dedupe_lab.workflows.batches import Batches
from dedupe_lab.workflows.judges.choosing import open_consultant

_STATIC_COMMIT_SIZE = 4000
# A judge is slow, so its batches are small, and a run that is killed loses little.
_JUDGED_AT_ONCE = 100


class Engine:
    """No model is loaded until a text needs it."""

    def __init__(self, policy: Policy, settings: Settings, opinions: OpinionBook | None = None) -> None:
        self.policy, self.settings = policy, settings
        self.kind = kind_named(policy.kind)
        self.embedder = open_embedder(policy.model, settings, policy.adapter)
        self.consultant = open_consultant(policy.judge.name, settings, opinions) if policy.judge else None

    @property
    def derivation(self) -> str:
        """Vectors and keys made under one derivation are never mixed with another's."""
        policy = self.policy
        made_with = policy.rule, policy.text_version, policy.rules_revision, policy.model_checksum, policy.own_rules
        return f"{policy.encoder} {digest(*made_with)[:12]}"

    def judges(self, findings: RuleFindings | None = None) -> Judges:
        return Judges(self.kind, partial(open_verifier, device=self.settings.device), self.consultant, findings)

    @property
    def commit_size(self) -> int:
        """A static model gets through a thousand records so fast that committing them would take much of the time."""
        size = self.settings.commit_size or (
            _STATIC_COMMIT_SIZE if static_folder(self.policy.model) else pipeline.BATCH
        )
        return min(size, _JUDGED_AT_ONCE) if self.consultant else size

    def prepare(self, queued: Sequence[Queued]) -> list[Item]:
        profiles = [parse_record(record, self.kind, self.policy) for _, record in queued]
        items, outage = embed_available(queued, profiles, self.kind, self.embedder)
        if outage:
            raise outage
        return items

    def items_of(self, records: Sequence[Record]) -> list[Item]:
        """A whole source, in order."""
        with self.streaming(records, "Embedding") as items:
            return list(items)

    @contextmanager
    def streaming(self, records: Sequence[Record], doing: str, first: int = 1) -> Iterator[Iterator[Item]]:
        """A whole source, in order, counted from `first`."""
        if records:
            names = {name for record in records for name in record.metadata}
            check_equal_fields(self.policy.equal_fields, self.kind, names)
        with Batches() as batches, progress(doing) as advance, collecting_between_batches() as collect:

            def items() -> Iterator[Item]:
                left = len(records)
                for batch in self._prepared(records, first, batches):
                    for item in (item for item in batch if item.refusal):
                        tell(f"{item.record.id} was compared with nothing, since {item.refusal}")
                    yield from batch
                    collect()
                    advance(len(batch), left := left - len(batch))

            yield items()

    def _prepared(self, records: Sequence[Record], first: int, batches: Batches) -> Iterator[list[Item]]:
        """The next batch is prepared while the caller uses this one, unless that would run a user's code on another
        thread than theirs."""
        size = max(pipeline.BATCH, self.embedder.texts_per_call if self.settings.scheduler else 0)
        runs_users_code = self.policy.model.startswith(OWN_PREFIX) or KINDS.get(self.kind.name) is not self.kind
        for start in range(0, len(records), size):
            queued = list(enumerate(records[start : start + size], first + start))
            if runs_users_code:
                yield self.prepare(queued)
                continue
            ready = None if batches.has_room else batches.take()
            batches.add(queued, len(records) - start, self.kind, self.policy, self.embedder)
            if ready:
                yield ready.whole()
        while batches.next:
            yield batches.take().whole()

    def decide(self, items: Iterable[Item]) -> list[Decision]:
        return pipeline.decide(items, self.judges(), self.policy)

    def decide_against(self, items: Iterable[Item], others: Sequence[Item]) -> list[Decision]:
        return decide_against(items, others, self.judges(), self.policy)


def check_equal_fields(names: Iterable[str], kind: Kind[Any], other_fields: Collection[str]) -> None:
    """A misspelt name would be equal in every record, and keep nothing apart."""
    known = sorted({*kind.schema.model_fields, *other_fields})
    for name in names:
        if is_secret_field(name):
            raise InputError(f'equal_fields names "{name}", whose values are masked as secrets; use another field')
        if name not in known:
            fields = shorten(", ".join(known), 300)
            raise InputError(f'equal_fields names "{name}", which no record has; the fields are {fields}')


@cache
def open_verifier(model: str, device: str) -> Verify:
    from dedupe_lab.embedding.transformer import CrossEncoderVerifier

    return CrossEncoderVerifier(model, device)
