"""The rule that decides, as a small versioned JSON document."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Evidence, Record, digest
from dedupe_lab.core.settings import FAST_MODEL, OWN_RULES, Patterns
from dedupe_lab.embedding.identity import model_revision
from dedupe_lab.kinds.base import Kind
from dedupe_lab.text.normalize import slug

POLICY_FORMAT = 2
# Raise this when the guarded rule decides or parses differently. Policies then get new ids, and stores derive their
# vectors and keys again.
RULES_REVISION = 2
UNRELIABLE = "This certificate comes from an earlier release, and is not to be relied on. Calibrate again."


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Scorer(_Document):
    """A logistic regression over named signals. A conflict's signal is `conflict: NAME`."""

    intercept: float
    weights: dict[str, float]

    def probability(self, signals: dict[str, float]) -> float:
        return logistic(self.intercept, self.weights, signals)


def logistic(intercept: float, weights: Mapping[str, float], signals: Mapping[str, float]) -> float:
    odds = intercept + sum(weight * signals.get(name, 0.0) for name, weight in weights.items())
    return 1 / (1 + math.exp(-max(-40.0, min(40.0, odds))))


class Verifier(_Document):
    """A cross-encoder that may veto a merge whose score is under `below`."""

    model: str
    below: float = 0.95
    min_agreement: float = 0.5


class Judge(_Document):
    """A user's function or a language model. A merge that scores `below` or more, with no conflict, is not its call."""

    name: str
    below: float = 0.98
    min_chance: float = Field(0.75, gt=0, le=1)
    most_questions: int = Field(3, ge=1)


def _marked_if_old(calibration: dict[str, Any]) -> dict[str, Any]:
    """Format 1 bounded the plain rate from groups, which one rare large group can break."""
    if calibration.get("promise") or UNRELIABLE in calibration.get("warnings", ()):
        return calibration
    return calibration | {"certified": False, "warnings": [UNRELIABLE, *calibration.get("warnings", ())]}


def training_mark(record: Record) -> str:
    return record.content_hash[:10]


class Policy(_Document):
    format: Literal[1, 2] = 2
    name: str
    rule: Literal["guarded", "cosine"]
    kind: str
    model: str
    adapter: str | None = None
    # A store's adapter while it is under the cosine rule, which uses none. It decides nothing.
    resting_adapter: str | None = None
    text_version: int
    threshold: float = Field(gt=0, le=1)
    link_threshold: float = Field(ge=0, le=1)
    # None is the built-in bar for the kind and the encoder.
    min_likelihood: float | None = Field(None, ge=0, le=1)
    min_similarity: float = Field(ge=-1, le=1)
    candidates: int = Field(ge=1, le=200)
    scorer: Scorer | None = None
    verifier: Verifier | None = None
    judge: Judge | None = None
    # The user's own rules.
    text_style: Literal["machine", "prose"] | None = None
    incidental_patterns: Patterns = ()
    deciding_patterns: Patterns = ()
    equal_fields: tuple[Annotated[str, AfterValidator(slug)], ...] = ()
    # The built-in rules and the model's files that the policy was made with. Format 1 had neither.
    rules_revision: str | None = None
    model_checksum: str | None = None
    # The commit that the default model is pinned to. It follows from the name, so it is no part of the id.
    model_revision: str | None = None
    # What `calibrate` measured. It describes the policy and decides nothing.
    calibration: Annotated[dict[str, Any], AfterValidator(_marked_if_old)] | None = None
    # The records that `train` fitted the adapter to, which cannot also test it.
    trained_on: tuple[str, ...] | None = None

    @cached_property
    def id(self) -> str:
        """Equal for policies that decide alike."""
        # What a policy does not use is left out, and its format with it, so that the ids in old stores stay true.
        describing = {"name", "calibration", "resting_adapter", "model_revision", "trained_on"}
        deciding = self.model_dump(exclude=describing, exclude_none=True) | {"format": 1}
        # The letter keeps a spreadsheet from reading it as a number.
        return "p-" + digest({name: value for name, value in deciding.items() if value != ()})[:12]

    @property
    def link_floor(self) -> float:
        """The least score of a link. A threshold that was lowered takes it down too."""
        return min(self.link_threshold, self.threshold)

    @property
    def own_rules(self) -> dict[str, Any]:
        return {name: value for name in OWN_RULES if (value := getattr(self, name))}

    @property
    def encoder(self) -> str:
        return f"{self.model} with adapter {self.adapter}" if self.adapter else self.model

    @property
    def label(self) -> str:
        return f"{self.name} at {self.threshold:g}"

    def changed(self, **values: Any) -> "Policy":
        """A copy with other values. A bound measured for the old values does not carry over."""
        if all(getattr(self, name) == value for name, value in values.items()):
            return self
        return Policy(**{**self.model_dump(), "format": POLICY_FORMAT, "calibration": None, **values})

    def as_run(self, kind: Kind[Any], model_checksum: str | None) -> "Policy":
        """The policy under today's rules and model files, which is the only way that it can decide."""
        revision = f"{RULES_REVISION}.{kind.revision}" if self.rule == "guarded" else None
        policy = self.changed(rules_revision=revision, model_checksum=model_checksum)
        return policy.model_copy(update={"model_revision": model_revision(self.model)})


def builtin_policy(name: str, kind: Kind[Any], model: str) -> Policy:
    """`fast` is guarded with the shipped static model, whatever `model` is."""
    defaults = kind.defaults
    cosine = name == "cosine"
    return Policy(
        name=name,
        rule="cosine" if cosine else "guarded",
        kind=kind.name,
        model=FAST_MODEL if name == "fast" else model,
        text_version=1 if cosine else defaults.text_version,
        threshold=defaults.cosine_threshold if cosine else defaults.threshold,
        link_threshold=1 if cosine else defaults.link_threshold,
        min_similarity=-1 if cosine else defaults.min_similarity,
        candidates=2 if cosine else defaults.candidates,
    )


def check_fit(policy: Policy, kind: Kind[Any]) -> Policy:
    if policy.kind != kind.name:
        raise InputError(f"policy {policy.name} was made for {policy.kind} records, and these are {kind.name} records")
    if policy.text_version not in kind.text_versions:
        versions = ", ".join(map(str, kind.text_versions))
        raise InputError(f"{kind.name} records have no text version {policy.text_version}; they have {versions}")
    return policy


def scorer_signals(evidence: Evidence) -> dict[str, float]:
    """What a scorer sees of the evidence that the kind gave."""
    return {
        "similarity": evidence.similarity,
        "default score": evidence.score,
        **evidence.signals,
        **{f"conflict: {conflict.name}": 1.0 for conflict in evidence.conflicts},
    }
