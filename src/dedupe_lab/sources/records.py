"""Rows become records of one kind, or rejects."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import FieldError, InputError
from dedupe_lab.core.messages import option, tell
from dedupe_lab.core.model import Record, Reject, digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.fields import as_text
from dedupe_lab.kinds.registry import KINDS, infer_kind, kind_named, rival_of
from dedupe_lab.sources.features import is_feature_file
from dedupe_lab.sources.folders import tell_of
from dedupe_lab.sources.inputs import COLUMNS_ARE_SET, Inputs
from dedupe_lab.sources.listed import sources_in
from dedupe_lab.sources.readers import Source
from dedupe_lab.sources.rows import WHOLE_FILE, Notice, RawRow, field_name, plain_fields
from dedupe_lab.text.format_1_masks import masked_as_in_format_1
from dedupe_lab.text.normalize import clean, shorten
from dedupe_lab.text.secrets import SECRET, mask_nested_secrets, mask_secrets
from dedupe_lab.text.token_shapes import replace_tokens

MAX_ID_CHARACTERS = 500
_ROWS_FOR_INFERENCE = 100
_REJECT_CHARACTERS = 100_000


class RecordReader:
    """Reads any number of sources of one kind. `kind` is known once a source has had a readable row.

    The `ignored` files of a folder are not read.
    """

    def __init__(self, settings: Settings, fallback: Kind[Any] | None = None, ignored: Collection[Path] = ()) -> None:
        self._run = settings.run
        self._text_columns = [field_name(name) for name in settings.text_columns]
        self._id_column = field_name(settings.id_column) if settings.id_column else None
        mapped = [path.partition(".")[0] for path in settings.field_paths.values()]
        self._asked_for = {"id", *self._text_columns, *map(field_name, [*mapped, settings.id_column or "id"])}
        self._named = kind_named(settings.kind) if settings.kind else KINDS["text"] if self._text_columns else None
        if self._text_columns and self._named is not KINDS["text"]:
            raise InputError(f"{option('text_columns')} is for the text kind; leave it or {option('kind')} out")
        if joined := {*map(field_name, settings.equal_fields or ())}.intersection(self._text_columns) - {"text"}:
            raise InputError(
                f'"{min(joined)}" cannot be both a text column and an equal field. To require it to be equal, take it '
                f"out of {option('text_columns')}"
            )
        kinds = [self._named] if self._named else KINDS.values()
        self._used = self._asked_for.union(*((*kind.schema.model_fields, *kind.id_fields) for kind in kinds))
        self._fallback = fallback
        self.kind = self._named
        self.field_names: set[str] = set()
        self.notices: list[Notice] = []
        # Set this to a list to have each row put in it. A row gives exactly one record or reject.
        self.rows_read: list[RawRow] | None = None
        self.inputs = Inputs(settings, self._recognize, self._named.name if self._named else None, ignored)

    def read(self, source: Source) -> Iterator[Record | Reject]:
        """A list of paths is several sources."""
        return self._parse_sources(map(self.inputs.rows, sources_in(source, self._named is KINDS["ci_failure"])))

    def read_member(self, file: Path, folder: Path) -> Iterator[Record | Reject]:
        """One log or report of a folder that may also hold other things."""
        is_mixed = self._named is not KINDS["ci_failure"]
        return self._parse_sources([self.inputs.ci.read_folder(folder, [file], is_mixed)])

    def _parse_sources(self, sources: Iterable[Iterable[RawRow | Notice]]) -> Iterator[Record | Reject]:
        notices: list[Notice] = []
        for found in sources:
            yield from self.parse(self._rows_among(found, notices))
        self.notices += [notice for notice in notices if notice.may_matter]
        tell_of(notices)

    def _rows_among(self, found: Iterable[RawRow | Notice], notices: list[Notice]) -> Iterator[RawRow]:
        for one in found:
            if isinstance(one, RawRow):
                yield one
                continue
            notices.append(one)
            if one.passed:
                self.kind = self.kind or KINDS["ci_failure"]

    def parse(self, rows: Iterable[RawRow], whole_file: bool = True) -> Iterator[Record | Reject]:
        """`whole_file` refuses rows that all lack a needed field, instead of setting each one aside."""
        rows = iter(rows)
        top = list(islice(rows, _ROWS_FOR_INFERENCE))
        if top and whole_file:
            self._settle_kind(top)
        repeats: Counter[str] = Counter()
        for row in chain(top, rows):
            record_id = None
            if self.rows_read is not None:
                self.rows_read.append(row)
            try:
                if row.problem:
                    raise FieldError(None, row.problem)
                fields = plain_fields(row.values, self._used)
                self.field_names.update(fields)
                kind = self.kind = self.kind or self._fallback or infer_kind(fields)
                if kind is None:
                    raise FieldError(None, "has none of the fields of a known kind")
                record_id = self._given_id(kind, fields)
                yield self._in_run(self._masked_record(kind, fields, record_id, row, repeats))
            except FieldError as error:
                shown_id = record_id and _without_tokens(record_id)
                yield Reject(row.source, row.number, error.field, mask_secrets(str(error)), _content(row), shown_id)

    def _recognize(self, names: Collection[str]) -> int:
        kind = self._named or infer_kind(names)
        return len(self._asked_for.union(kind.schema.model_fields if kind else ()).intersection(names))

    def _settle_kind(self, top: list[RawRow]) -> None:
        source = top[0].source
        objects = [row.values for row in top if isinstance(row.values, Mapping)]
        if not objects:
            if top[0].number != WHOLE_FILE and not is_feature_file(Path(source)):
                problem = top[0].problem or "is not an object with named fields"
                raise InputError(f"{source}: no row can be read; row {top[0].number}: {problem}")
            return
        names = dict.fromkeys(field_name(str(name)) for values in objects for name in values)
        found = f"its fields are {shorten(', '.join(names), 300)}"
        kind = self._named or infer_kind(names)
        if kind is None:
            raise InputError(
                f"{source}: cannot tell the kind of record; {found}. For plain text, name the column with "
                f"{option('text_columns')}. The other kinds need failure_type and trigger_condition, steps, or errors"
            )
        if not self._named and (rival := rival_of(kind, names)):
            ways = (f"{option('kind', one.name)} to compare {self._compared(one, names)}" for one in (kind, rival))
            raise InputError(f"{source}: two kinds of record fit; {found}. Give {', or '.join(ways)}")
        if not self._named and (prose := _ticket_columns(kind, names)):
            raise InputError(
                f"{source}: two kinds of record fit; {found}. Give {option('kind', kind.name)} to compare "
                f"{self._compared(kind, names)}, or {option('text_columns', prose[0])} to compare that column"
            )
        if self.kind not in (None, kind):
            raise InputError(
                f"{source} holds {kind.name} records, unlike the sources before it; use one kind at a time"
            )
        for name in filter(None, [*(self._text_columns or kind.required_fields), self._id_column]):
            if name not in names:
                why = "" if name in kind.required_fields and not self._text_columns else f". {COLUMNS_ARE_SET}"
                raise InputError(f'{source}: there is no field "{name}"; {found}{why}')
        self.kind = kind
        if top[0].number != WHOLE_FILE and not is_feature_file(Path(source)):
            ids = self._id_column or next((name for name in kind.id_fields if name in names), "their content")
            said = f"Read as {kind.name} records, comparing {self._compared(kind, names)}, with ids from {ids}."
            others = [name for name in names if name not in {*self._asked_for, *kind.schema.model_fields, ids}]
            tell(f"{said} Not compared: {shorten(', '.join(others), 200)}." if others else said, False)

    def _compared(self, kind: Kind[Any], names: Collection[str]) -> str:
        evidence = (*kind.meaning_fields, *kind.describing_fields, *kind.telltale_fields)
        return ", ".join(self._text_columns or [name for name in names if name in evidence])

    def _given_id(self, kind: Kind[Any], fields: dict[str, Any]) -> str | None:
        if self._id_column and self._id_column not in fields:
            raise FieldError(self._id_column, "is missing or blank")
        name = self._id_column or next((name for name in kind.id_fields if name in fields), None)
        record_id = _text_of(fields, name) if name else None
        if record_id and len(record_id) > MAX_ID_CHARACTERS:
            raise FieldError(name, f"is over the limit of {MAX_ID_CHARACTERS} characters")
        return record_id

    def _masked_record(
        self, kind: Kind[Any], fields: dict[str, Any], record_id: str | None, row: RawRow, repeats: Counter[str]
    ) -> Record:
        """Every row passes here, so nothing after it sees a secret."""
        if kind.is_keyed_by_masked_text:
            masked, earlier = mask_nested_secrets(fields), masked_as_in_format_1(fields)
            record = self._record(kind, masked, record_id, row, repeats)
            key = record.key if earlier == masked else self._record(kind, earlier, record_id, row, Counter()).key
        else:
            record = kind.without_secrets(self._record(kind, fields, record_id, row, repeats))
            key = record.key
        shown_id = _without_tokens(record.id)
        return record if key == (shown_id, record.content_hash) else replace(record, id=shown_id, earlier_key=key)

    def _record(
        self, kind: Kind[Any], fields: dict[str, Any], record_id: str | None, row: RawRow, repeats: Counter[str]
    ) -> Record:
        if self._text_columns:
            parts = [_text_of(fields, name) for name in self._text_columns if name in fields]
            if not parts:
                raise FieldError(self._text_columns[0], "is missing or blank")
            fields = {name: value for name, value in fields.items() if name not in self._text_columns}
            fields["text"] = "\n".join(parts)
        record = kind.parse(fields, record_id, clean(f"{row.source}:{row.number}"))
        if record.id:
            return record
        # Named by content, so that the id survives sorting and new rows. Equal rows are still separate records.
        name = "r-" + digest(record.content_hash, record.metadata)[:12]
        repeats[name] += 1
        return replace(record, id=name if repeats[name] == 1 else f"{name}-{repeats[name]}")

    def _in_run(self, record: Record) -> Record:
        """A failure that comes again in a later run is another occurrence, so it needs another id."""
        if not self._run or record.kind != "ci_failure":
            return record
        metadata = {**record.metadata, "run": self._run}
        return replace(record, id=f"{record.id}@{self._run}", metadata=metadata, earlier_key=None)


def is_named_by_content(record: Record) -> bool:
    return bool(re.fullmatch(r"r-[0-9a-f]{12}(-\d+)?", record.id))


def _ticket_columns(kind: Kind[Any], names: Collection[str]) -> list[str]:
    """A bug report has steps too, but they are not what tells it from another."""
    is_scenario = not {"gherkin", "parsed_scenario", "filename", "feature_name"}.isdisjoint(names)
    is_doubtful = kind.name == "test_case" and not is_scenario
    return [name for name in names if is_doubtful and name in ("body", "subject", "description", "message")]


def _without_tokens(record_id: str) -> str:
    """Two ids that differ only in their tokens stay two."""
    masked = replace_tokens(record_id, SECRET)
    return masked if masked == record_id else f"{masked}-{digest(record_id)[:8]}"


def _text_of(fields: dict[str, Any], name: str) -> str:
    try:
        return as_text(fields[name])
    except ValueError as error:
        raise FieldError(name, str(error)) from None


def _content(row: RawRow) -> str:
    try:
        values = mask_nested_secrets(row.values)
        text = values if isinstance(values, str) else json.dumps(values, default=str, ensure_ascii=False)
    except (RecursionError, TypeError, ValueError):
        text = "(cannot be shown)"
    return mask_secrets(clean(text[:_REJECT_CHARACTERS]))
