"""The kinds by name, and inference of a kind from field names."""

from collections.abc import Collection
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.ci_failure import CiFailure
from dedupe_lab.kinds.failure_pattern import FailurePattern
from dedupe_lab.kinds.plain_text import PlainText
from dedupe_lab.kinds.test_case import CucumberCase
from dedupe_lab.text.normalize import slug

_IN_ORDER_OF_INFERENCE: tuple[Kind[Any], ...] = (FailurePattern(), CucumberCase(), CiFailure(), PlainText())
KINDS = {kind.name: kind for kind in _IN_ORDER_OF_INFERENCE}


def kind_named(name: str) -> Kind[Any]:
    if slug(name) not in KINDS:
        raise InputError(f'kind "{name}" is not one of {", ".join(KINDS)}')
    return KINDS[slug(name)]


def infer_kind(field_names: Collection[str]) -> Kind[Any] | None:
    """The kind that has a telltale field here and knows the most of these fields."""
    likely = [kind for kind in KINDS.values() if kind.recognizes(field_names)]
    return max(likely, key=lambda kind: len(kind.schema.model_fields.keys() & set(field_names)), default=None)
