"""The kinds by name, and inference of a kind from field names."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from dedupe_lab.core.errors import InputError
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.ci_failure import CiFailure
from dedupe_lab.kinds.failure_pattern import FailurePattern
from dedupe_lab.kinds.plain_text import PlainText
from dedupe_lab.kinds.test_case import CucumberCase
from dedupe_lab.text.normalize import slug

_IN_ORDER_OF_INFERENCE: tuple[Kind[Any], ...] = (FailurePattern(), CucumberCase(), CiFailure(), PlainText())
KINDS = {kind.name: kind for kind in _IN_ORDER_OF_INFERENCE}


# Users' own kinds, which a policy can name within the process. They are never inferred.
_own_kinds: dict[str, Kind[Any]] = {}


def register_kind(kind: Kind[Any] | type[Kind[Any]]) -> str:
    """Gives the name that settings and policies know it by."""
    kind = kind() if isinstance(kind, type) and issubclass(kind, Kind) else kind
    if not isinstance(kind, Kind):
        raise InputError(f"kind must be a name or a subclass of dedupe_lab.Kind, not {kind!r}")
    about = f"the kind {type(kind).__name__}"
    if missing := [part for part in ("name", "schema", "meaning_fields") if not getattr(kind, part, None)]:
        raise InputError(f"{about} needs {' and '.join(missing)}")
    if slug(kind.name) in KINDS:
        raise InputError(f'{about} has the built-in name "{kind.name}"; give it another')
    if not (isinstance(kind.schema, type) and issubclass(kind.schema, BaseModel)):
        raise InputError(f"{about} needs a pydantic model as its schema")
    for part in ("meaning_fields", "describing_fields", "equal_fields"):
        if not set(names := getattr(kind, part)) <= kind.schema.model_fields.keys():
            raise InputError(f"{about} needs a tuple of its schema's fields as {part}, not {names!r}")
    _own_kinds[slug(kind.name)] = kind
    return kind.name


def kind_named(name: str) -> Kind[Any]:
    kind = KINDS.get(slug(name)) or _own_kinds.get(slug(name))
    if kind is None:
        raise InputError(f'kind "{name}" is not one of {", ".join(KINDS)}; pass a kind of your own as `kind` in Python')
    return kind


def infer_kind(field_names: Collection[str]) -> Kind[Any] | None:
    """The kind that has a telltale field here and knows the most of these fields."""
    likely = [kind for kind in KINDS.values() if kind.recognizes(field_names)]
    return max(likely, key=lambda kind: _known(kind, field_names), default=None)


def rival_of(kind: Kind[Any], field_names: Collection[str]) -> Kind[Any] | None:
    """Another kind that has all the fields it needs, and knows at most one fewer of them."""
    others = (other for other in KINDS.values() if other is not kind and other.recognizes(field_names))
    fitting = (other for other in others if set(other.required_fields) <= set(field_names))
    return next((one for one in fitting if _known(one, field_names) >= _known(kind, field_names) - 1), None)


def _known(kind: Kind[Any], field_names: Collection[str]) -> int:
    return len(kind.schema.model_fields.keys() & set(field_names))
