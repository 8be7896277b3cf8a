"""Searches a folder, a records file or a store, with an index that follows the files by itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.logs import log
from dedupe_lab.core.messages import listening, tell
from dedupe_lab.core.model import digest
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding.encoder import model_name
from dedupe_lab.embedding.identity import model_identity
from dedupe_lab.embedding.own import OWN_PREFIX
from dedupe_lab.kinds.fields import as_text
from dedupe_lab.matching.policy import RULES_REVISION
from dedupe_lab.search.index import Query, SearchIndex
from dedupe_lab.sources.folders import visible_files
from dedupe_lab.sources.readers import Source, is_path, read_sheet
from dedupe_lab.version import __version__
from dedupe_lab.workflows.corpus import Corpus

_INDEXES_KEPT = 10


def open_index(source: Source, settings: Settings) -> SearchIndex:
    corpus = Corpus(source, settings)
    model = corpus.engine.policy.model if corpus.engine and not settings.model else model_name(settings.model)

    def build() -> SearchIndex:
        with listening() as told:
            kind, records, rejects = corpus.read()
        if not records:
            raise InputError("the store holds no records")
        return SearchIndex.build(kind, records, model, settings, [str(reject) for reject in rejects], told)

    if not is_path(source) or model.startswith(OWN_PREFIX):
        return build()
    chosen = settings.reading, settings.text_version, model, settings.embedding_url
    name = digest(str(source), str(Path(source).resolve()), chosen)[:24]
    path = settings.cache_dir.expanduser() / "search" / f"{name}.npz"
    names = list(map(str, visible_files(Path(source).expanduser())))
    stamp = digest(corpus.checksum(), names, model_identity(model), __version__, RULES_REVISION)
    if index := SearchIndex.load(path, stamp, settings):
        for line, is_warning in index.told:
            tell(line, is_warning)
        return index
    index = build()
    try:
        index.save(path, stamp)
        for old in sorted(path.parent.glob("*.npz"), key=lambda file: file.stat().st_mtime)[:-_INDEXES_KEPT]:
            old.unlink(missing_ok=True)
    except OSError as error:
        log.warning("search_index_not_saved", path=str(path), error=str(error))
    return index


def read_queries(path: Path, encoding: str = "utf-8-sig") -> Iterator[tuple[str, Query, dict[str, Any]]]:
    """Each query, with where it stands and its whole row."""
    for number, (where, row) in enumerate(read_sheet(path, (), encoding, also=("query_id", "query", "like")), 1):
        text = "\n".join(map(str, row["query"])) if isinstance(row.get("query"), list) else row.get("query", "")
        if not (text or "like" in row):
            raise InputError(f"{where}: give a query, or the id of a record in `like`")
        try:
            like = as_text(row["like"]) if "like" in row else None
            yield where, Query(as_text(row.get("query_id", row.get("id", number))), as_text(text), like), row
        except ValueError as error:
            raise InputError(f"{where}: a field {error}") from None
