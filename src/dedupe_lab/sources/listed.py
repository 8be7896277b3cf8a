"""Tells a list of files from a list of texts."""

import os
from collections.abc import Iterable, Mapping, Set
from itertools import chain, islice

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import tell
from dedupe_lab.sources.ci.files import SUFFIXES
from dedupe_lab.sources.readers import DATA_SUFFIXES, Source, is_path

_SUFFIXES = (*DATA_SUFFIXES, *SUFFIXES, ".feature", ".feature.md")


def collected(source: Source) -> Source:
    """A lazy polars frame is run, and any other source stays as it is."""
    return source.lazy().collect() if hasattr(type(source), "collect_schema") else source


def sources_in(source: Source, has_no_texts: bool = False) -> list[Source]:
    """A path for each item, if the items name files or folders. Otherwise they are the records of one source.

    CI failures are never bare texts, so a reader of those says that it `has_no_texts`.
    """
    # A Hugging Face dataset may be set to give each row as a frame.
    source = source.with_format(None) if hasattr(type(source), "with_format") else collected(source)
    if is_path(source) or isinstance(source, Mapping) or hasattr(source, "columns") or not isinstance(source, Iterable):
        return [source]
    items = iter(source)
    first = list(islice(items, 1))
    if not (first and is_path(first[0])):
        return [chain(first, items)]
    listed = [*first, *items]
    if not all(map(is_path, listed)):
        return [listed]
    files = [item for item in listed if has_no_texts or _names_a_file(item)]
    if others := [item for item in listed if not (has_no_texts or _names_a_file(item) or _exists(item))]:
        real = next((item for item in files if not isinstance(item, str) or _exists(item)), None)
        if real and (not isinstance(real, str) or all(len(other.split()) == 1 for other in others)):
            raise InputError(
                f'the list names the file "{real}", but "{others[0][:80]}" is no file; give only files, or write each '
                'text as {"text": ...}'
            )
        if real:
            tell(f'The list holds texts, so "{real}" was taken as a text and not as the file of that name.')
        return [listed]
    return sorted(listed, key=str) if isinstance(source, Set) else listed


def _names_a_file(item: "str | os.PathLike[str]") -> bool:
    """A misspelt name must be reported, not stored, so a single word with a known ending counts too."""
    if not isinstance(item, str):
        return True
    is_one_name = len(item.split()) == 1 or "/" in item.partition(" ")[0]
    return item.lower().endswith(_SUFFIXES) and "://" not in item and (is_one_name or _exists(item))


# Path's own tests raise on a text that is too long for a name.
def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111
