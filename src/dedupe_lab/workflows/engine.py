"""A kind, a policy and the models that it names, chosen from the settings."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading, write_text
from dedupe_lab.core.model import Record
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.embedding.encoder import model_name
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching.comparer import Comparer, Verify
from dedupe_lab.matching.deduplicator import Replayer
from dedupe_lab.matching.items import Item, Queued, prepare
from dedupe_lab.matching.policy import POLICY_FORMAT, RULES, Policy, builtin_policy, check_fit


class Engine:
    """No model is loaded until a text needs it."""

    def __init__(self, policy: Policy, settings: Settings) -> None:
        self.policy, self.settings = policy, settings
        self.kind = kind_named(policy.kind)
        self.embedder = open_embedder(policy.model, settings)
        self.comparer = Comparer(self.kind, policy)

    @property
    def derivation(self) -> str:
        """Vectors and keys made under one derivation are never mixed with another's."""
        policy = self.policy
        return f"{policy.model} {policy.rule} text {policy.text_version}.{self.kind.profile_revision}"

    @cached_property
    def verify(self) -> Verify | None:
        verifier = self.policy.verifier
        return _verifier(verifier.model, self.settings.device) if verifier else None

    def prepare(self, queued: Sequence[Queued]) -> list[Item]:
        return prepare(queued, self.kind, self.policy, self.embedder)

    def replayer(self, records: Sequence[Record]) -> Replayer:
        return Replayer(self.prepare(list(enumerate(records, 1))), self.kind, self.verify)


@cache
def _verifier(model: str, device: str) -> Verify:
    from dedupe_lab.embedding.transformer import CrossEncoderVerifier

    return cache(CrossEncoderVerifier(model, device))


def choose_policy(kind: Kind[Any], settings: Settings, stored: Policy | None = None) -> Policy:
    """The policy that the settings ask for. What they leave out comes from the store's policy, or the defaults."""
    named = settings.policy.strip() if settings.policy else None
    if named is None:
        policy = stored or builtin_policy("guarded", kind, model_name(None))
    elif named.lower() in RULES:
        policy = builtin_policy(named.lower(), kind, stored.model if stored else model_name(None))
    else:
        policy = read_policy(Path(named))
    overrides = {
        "threshold": settings.threshold,
        "text_version": settings.text_version,
        "model": settings.model and model_name(settings.model),
    }
    return check_fit(policy.changed(**{name: value for name, value in overrides.items() if value is not None}), kind)


def read_policy(path: Path) -> Policy:
    if not path.exists():
        raise InputError(f'policy "{path}" is not guarded, cosine or a file that exists')
    with reading(path):
        text = path.read_text("utf-8-sig")
    try:
        return Policy.model_validate_json(text)
    except ValidationError as error:
        first = next((problem for problem in error.errors() if problem["loc"] == ("format",)), None)
        if first:
            raise InputError(
                f"{path} has format {first['input']}, and this release reads {POLICY_FORMAT}; upgrade dedupe-lab"
            ) from None
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: not a policy file: {field} {first['msg'].lower()}".replace("  ", " ")) from None


def write_policy(policy: Policy, path: Path) -> None:
    write_text(path, policy.model_dump_json(indent=2, exclude_none=True) + "\n")
