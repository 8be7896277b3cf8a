"""A policy, with the kind and the models that it names."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.core.model import Decision, Record, digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching import pipeline
from dedupe_lab.matching.items import Item, Queued, prepare
from dedupe_lab.matching.judges import Judges, RuleFindings, Verify
from dedupe_lab.matching.opinions import OpinionBook
from dedupe_lab.matching.policy import Policy
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.secrets import is_secret_field
from dedupe_lab.workflows.judges.choosing import open_consultant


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

    def prepare(self, queued: Sequence[Queued]) -> list[Item]:
        return prepare(queued, self.kind, self.policy, self.embedder)

    def items_of(self, records: Sequence[Record]) -> list[Item]:
        """A whole source, in order."""
        check_equal_fields(self.policy.equal_fields, self.kind, {name for r in records for name in r.metadata})
        items = self.prepare(list(enumerate(records, 1)))
        for item in (item for item in items if item.refusal):
            tell(f"{item.record.id} was compared with nothing, since {item.refusal}")
        return items

    def decide(self, items: Sequence[Item]) -> list[Decision]:
        return pipeline.decide(items, self.judges(), self.policy)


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
