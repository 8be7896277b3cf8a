"""Takes records and their fields out of nested JSON, by dotted paths."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.sources.rows import MAX_NESTING, TOO_DEEP, RawRow, field_name
from dedupe_lab.text.normalize import shorten

_ROWS_CHECKED = 1000


def values_at(value: Any, path: str) -> list[Any]:
    """A path goes on into each item of a list, unless it gives a number. A name may itself hold dots."""
    if isinstance(value, list | tuple):
        first, _, rest = path.partition(".")
        if first.isdecimal() and len(first) < 10:
            return values_at(value[int(first)], rest) if int(first) < len(value) else []
        return [found for item in value for found in values_at(item, path)]
    if not path:
        return [] if value is None else [value]
    if not isinstance(value, Mapping):
        return []
    # OpenTelemetry writes each attribute as {"key": ..., "value": {"stringValue": ...}}.
    if value.keys() == {"key", "value"} and value["key"] == path:
        return values_at(list(inner.values()) if isinstance(inner := value["value"], Mapping) else inner, "")
    names = [name for name in value if f"{path}.".startswith(f"{name}.")]
    return [found for name in names for found in values_at(value[name], path[len(str(name)) + 1 :])]


def records_at(rows: Iterable[RawRow], path: str) -> Iterator[RawRow]:
    numbers, first, is_found = count(1), None, False
    for row in map(_within_depth, rows):
        first = first or row
        is_found = is_found or _leads_somewhere(row.values, path)
        if row.problem:
            yield row
        yield from (RawRow(row.source, next(numbers), values) for values in values_at(row.values, path))
    if first and not is_found:
        raise _nothing_at(path, first)


def with_fields(rows: Iterable[RawRow], paths: Mapping[str, str]) -> Iterator[RawRow]:
    """Each named field is set from its path. The rest of the row stays, as metadata."""
    rows = map(_within_depth, rows)
    top = list(islice(rows, _ROWS_CHECKED))
    objects = [row for row in top if isinstance(row.values, Mapping)]
    for path in paths.values():
        if objects and not any(_leads_somewhere(row.values, path) for row in objects):
            raise _nothing_at(path, objects[0])
    ours = set(map(field_name, paths))
    for row in chain(top, rows):
        if isinstance(row.values, Mapping):
            found = {name: values_at(row.values, path) for name, path in paths.items()}
            fields = {name: values[0] if len(values) == 1 else values or None for name, values in found.items()}
            rest = {name: value for name, value in row.values.items() if field_name(str(name)) not in ours}
            row = replace(row, values=rest | fields)
        yield row


def _within_depth(row: RawRow) -> RawRow:
    level = [row.values]
    for _ in range(2 * MAX_NESTING):
        inner = (one.values() if isinstance(one, Mapping) else one for one in level if isinstance(one, Mapping | list))
        if not (level := list(chain.from_iterable(inner))):
            return row
    return RawRow(row.source, row.number, "", f"the record {TOO_DEEP}")


def _leads_somewhere(values: Any, path: str) -> bool:
    """An empty list or a null on the way is an export with nothing to report, and no misspelt path."""
    if isinstance(values, Mapping) and not values_at(values, path):
        names = (name for name in values if f"{path}.".startswith(f"{name}."))
        return any(_leads_somewhere(values[name], path[len(str(name)) + 1 :]) for name in names)
    if isinstance(values, list) and not path.partition(".")[0].isdecimal():
        return not values or any(_leads_somewhere(item, path) for item in values)
    return values is None or bool(values_at(values, path))


def _nothing_at(path: str, row: RawRow) -> InputError:
    known = shorten(", ".join(dict.fromkeys(islice(_paths_in(row.values), 200))), 400)
    return InputError(f'{row.source}: there is nothing at "{path}"; row {row.number} has {known or "no fields"}')


def _paths_in(value: Any, above: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _paths_in(inner, f"{above}.{name}" if above else str(name))
    elif isinstance(value, list) and value:
        yield from _paths_in(value[0], above)
    elif above:
        yield above
