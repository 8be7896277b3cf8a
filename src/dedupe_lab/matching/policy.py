"""The rule that decides, as a small versioned JSON document."""

import math
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Evidence, digest
from dedupe_lab.kinds.base import Kind

POLICY_FORMAT = 1
RULES = ("guarded", "cosine")


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Scorer(_Document):
    """A logistic regression over named signals. A conflict's signal is `conflict: NAME`."""

    intercept: float
    weights: dict[str, float]

    def probability(self, signals: dict[str, float]) -> float:
        odds = self.intercept + sum(weight * signals.get(name, 0.0) for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-max(-40.0, min(40.0, odds))))


class Verifier(_Document):
    """A cross-encoder that may veto a merge whose score is under `below`."""

    model: str
    below: float = 0.95
    min_agreement: float = 0.5


class Policy(_Document):
    format: Literal[1] = 1
    name: str
    rule: Literal["guarded", "cosine"]
    kind: str
    model: str
    text_version: int
    threshold: float = Field(gt=0, le=1)
    link_threshold: float = Field(ge=0, le=1)
    min_similarity: float = Field(ge=-1, le=1)
    candidates: int = Field(ge=1, le=200)
    scorer: Scorer | None = None
    verifier: Verifier | None = None
    # What `calibrate` measured. It describes the policy and decides nothing.
    calibration: dict[str, Any] | None = None

    @cached_property
    def id(self) -> str:
        """Equal for policies that decide alike."""
        # The letter keeps a spreadsheet from reading it as a number.
        return "p-" + digest(self.model_dump(exclude={"name", "calibration"}, exclude_none=True))[:12]

    @property
    def label(self) -> str:
        return f"{self.name} at {self.threshold:g}"

    def changed(self, **values: Any) -> "Policy":
        """A copy with other values. A bound measured for the old values does not carry over."""
        if all(getattr(self, name) == value for name, value in values.items()):
            return self
        return Policy(**{**self.model_dump(), "calibration": None, **values})


def builtin_policy(rule: str, kind: Kind[Any], model: str) -> Policy:
    defaults = kind.defaults
    cosine = rule == "cosine"
    return Policy(
        name=rule,
        rule="cosine" if cosine else "guarded",
        kind=kind.name,
        model=model,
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
