"""The settings that public functions take as keywords, declared once for type checkers, editors and `help`."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, TypeVar, get_args, get_type_hints

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.settings import Settings, load_settings
from dedupe_lab.embedding.own import TextEncoder, register_encoder
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import register_kind
from dedupe_lab.workflows.judges.functions import register_judge

Function = TypeVar("Function", bound=Callable[..., Any])
Location = str | Path
Names = str | Sequence[str] | None


class ReadingOptions(TypedDict, total=False):
    kind: Annotated[
        str | Kind[Any] | type[Kind[Any]] | None,
        "failure_pattern, test_case, ci_failure, text, or a Kind of your own. By default the fields tell.",
    ]
    text_columns: Annotated[Names, "The columns of a plain table that hold its text."]
    id_column: Annotated[str | None, "The column of ids."]
    encoding: Annotated[str | None, "Of text files. The default is UTF-8."]
    records_path: Annotated[str | None, "The dotted path to the records in nested JSON."]
    field_paths: Annotated[Mapping[str, str] | None, "For each field, the dotted path to its value in nested JSON."]
    passing_logs: Annotated[Names | Path | Sequence[Path], "Logs of runs that passed, whose lines are no cause."]
    run: Annotated[str | int | None, "A name for the CI run, so that a failure that comes again is counted."]
    text_version: Annotated[int | None, "The version of the text that is embedded."]


class ModelOptions(TypedDict, total=False):
    model: Annotated[
        str | Path | TextEncoder | None,
        "A sentence-transformers or model2vec name, a folder, api:NAME, or an object with an encode(texts) method.",
    ]
    device: Annotated[str | None, "cpu, or a torch device such as cuda."]
    scheduler: Annotated[str | None, "The address of a Dask scheduler to embed on."]
    cache_dir: Annotated[str | Path | None, "Where embeddings, comparisons and search indexes are kept."]
    embedding_url: Annotated[str | None, "The address of the service for an api: model."]
    service_timeout: Annotated[float | None, "Seconds to wait for a service."]


class RuleOptions(TypedDict, total=False):
    text_style: Annotated[
        Literal["auto", "machine", "prose"] | None,
        "Machine text merges only as twins, and prose by meaning. By default the kind and the text tell.",
    ]
    incidental_patterns: Annotated[Names, "Regular expressions for text that never tells two records apart."]
    deciding_patterns: Annotated[Names, "Regular expressions for text that must be the same for a merge."]
    equal_fields: Annotated[Names, "Fields that must be equal for a merge, such as service or tenant."]


class JudgeOptions(TypedDict, total=False):
    judge: Annotated[
        str | Callable[[str, str], Any] | None,
        'Settles the close calls: a function of two texts that gives the chance that they are the same, "MODULE:'
        'FUNCTION", "llm", or "none".',
    ]
    judge_url: Annotated[str | None, 'The address of an OpenAI-compatible service, for the judge "llm".']
    judge_model: Annotated[str | None, "The model to ask at that service."]
    judge_budget: Annotated[int | None, "The most calls to the judge in one run. The default is 1,000."]
    judge_workers: Annotated[int | None, "Calls to the judge at a time. The default is 4."]


class ReplayOptions(RuleOptions, JudgeOptions, total=False):
    pass


class SearchOptions(ReadingOptions, ModelOptions, total=False):
    pass


class MatchingOptions(SearchOptions, RuleOptions, JudgeOptions, total=False):
    policy: Annotated[str | Path | None, "guarded (the default), fast, cosine, or a policy file."]
    threshold: Annotated[float | None, "Merge at this score or above."]


class DuplicatesOptions(MatchingOptions, total=False):
    silence_tag: Annotated[str | None, "Scenarios with this tag are left out. The default is @allow-duplicate."]


class StoreOptions(MatchingOptions, total=False):
    lock_timeout: Annotated[float | None, "Seconds to wait for a busy store."]
    actor: Annotated[str | None, "Who verdicts and corrections are recorded for. The default is the system user."]


class ReviewOptions(StoreOptions, total=False):
    drafter_url: Annotated[str | None, "The address of an OpenAI-compatible service that drafts suggestions' texts."]
    drafter_model: Annotated[str | None, "The model to ask at that service."]


class IngestOptions(StoreOptions, total=False):
    commit_size: Annotated[int | None, "Records in one commit."]
    max_reject_share: Annotated[float | None, "The share of bad rows that still counts as complete."]
    suggestion_types: Annotated[Mapping[str, str] | None, "The suggestion type of each failure type."]


class LibraryOptions(StoreOptions, total=False):
    rules: Annotated[str | Path | None, "A TOML file of patterns with their diagnoses."]
    prompt_characters: Annotated[int | None, "The longest prompt for the diagnoser. The default is 7,000."]
    diagnoser_url: Annotated[str | None, "The address of an OpenAI-compatible service that diagnoses."]
    diagnoser_model: Annotated[str | None, "The model to ask at that service."]


class TriageOptions(IngestOptions, LibraryOptions, total=False):
    pass


def lists_options(options: type) -> Callable[[Function], Function]:
    """Spell a function's `**settings` out in its signature and its docstring, which is where a notebook looks."""

    def decorate(function: Function) -> Function:
        described = {name: get_args(hint) for name, hint in get_type_hints(options, include_extras=True).items()}
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        listed = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for name, (hint, _) in described.items()
        ]
        function.__signature__ = signature.replace(  # type: ignore[attr-defined]
            parameters=[*own, *listed, rest.replace(annotation=Any)]
        )
        lines = [f"    {name}: {meaning}" for name, (_, meaning) in described.items()]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return decorate


def named(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with the name of an encoder, a kind or a judge in the place of the object."""
    given = dict(options)
    if not isinstance(given.get("model"), str | os.PathLike | None):
        given["model"] = register_encoder(given["model"])
    if not isinstance(given.get("kind"), str | None):
        given["kind"] = register_kind(given["kind"])
    if not isinstance(given.get("judge"), str | None):
        given["judge"] = register_judge(given["judge"])
    return given


def settings_of(options: Mapping[str, Any], **more: Any) -> Settings:
    return load_settings(**named(options), **more)


def refuse_objects(options: Mapping[str, Any]) -> None:
    """A report runs its notebooks in other processes, which an object cannot reach."""
    for name in ("model", "kind", "judge"):
        if not isinstance(options.get(name), str | os.PathLike | None):
            raise InputError(
                f"a report cannot use an object as `{name}`; measure it in a notebook with workbench.open_study instead"
            )
