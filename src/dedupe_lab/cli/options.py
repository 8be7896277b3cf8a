"""Options that several commands share. Those that are settings are declared once, and handed over as a dict."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Exit, Option

Format = Annotated[Literal["table", "jsonl", "csv"], Option("--format", help="How to print the result.")]
Actor = Annotated[str | None, Option(help="Who is acting. Default: the system user.")]
Notes = Annotated[str | None, Option(help="Why; kept in the audit trail.")]
Seed = Annotated[int, Option(help="Seed of the random choices.")]
SwitchPolicy = Annotated[bool, Option("--switch-policy", help="Make the policy given the store's, from here on.")]
RequireStore = Annotated[bool, Option("--require-existing-store", help="Stop if there is no store.")]
Force = Annotated[bool, Option("--force", help="Replace output files that were edited, or written by anything else.")]
Logs = Annotated[
    bool | None,
    Option(
        "--logs/--no-logs",
        envvar="DEDUPE_LAB_LOGS",
        help="A JSON line a decision on standard error. Default: off a terminal, for poll or up to 500 records.",
    ),
]
Against = Annotated[
    list[str] | None,
    Option(help="Another set. Only repeats of its records count, and none within either set. Repeatable."),
]
Flags = dict[str, Any]

_SETTINGS: dict[str, Any] = {
    "store": Annotated[str | None, Option(help="A DuckDB file, or a postgresql:// address.")],
    "policy": Annotated[str | None, Option(help="guarded (the default), fast, cosine, or a policy file.")],
    "threshold": Annotated[float | None, Option(help="Merge at this score or above.")],
    "text_version": Annotated[int | None, Option(help="Version of the text that is embedded.")],
    "model": Annotated[str | None, Option(help="A sentence-transformers or model2vec name, a folder, or api:NAME.")],
    "device": Annotated[str | None, Option(help="cpu, or a torch device such as cuda.")],
    "scheduler": Annotated[str | None, Option(help="Address of a Dask scheduler to embed on.")],
    "text_style": Annotated[
        str | None, Option(help="machine (merge word for word), prose (by meaning), or auto (the default).")
    ],
    "incidental_patterns": Annotated[
        list[str] | None, Option("--incidental-pattern", help="A regular expression for text to ignore. Repeatable.")
    ],
    "deciding_patterns": Annotated[
        list[str] | None,
        Option("--deciding-pattern", help="A regular expression for text that must be the same. Repeatable."),
    ],
    "equal_fields": Annotated[
        list[str] | None, Option("--equal-field", help="A field that must be equal for a merge. Repeatable.")
    ],
    "judge": Annotated[
        str | None, Option(help="Who settles the close calls: a Python function as MODULE:FUNCTION, llm, or none.")
    ],
    "judge_url": Annotated[str | None, Option(help="Address of the OpenAI-compatible service for --judge llm.")],
    "judge_model": Annotated[str | None, Option(help="The model to ask at that service.")],
    "judge_budget": Annotated[int | None, Option(help="The most calls to the judge in one run. Default: 1000.")],
    "judge_workers": Annotated[int | None, Option(help="Calls to the judge at a time. Default: 4.")],
    "kind": Annotated[str | None, Option(help="failure_pattern, test_case, ci_failure or text. Default: inferred.")],
    "text_columns": Annotated[list[str] | None, Option("--text-column", help="A column of plain text. Repeatable.")],
    "id_column": Annotated[str | None, Option(help="The column of ids.")],
    "encoding": Annotated[str | None, Option(help="Encoding of text files. Default: UTF-8.")],
    "records_path": Annotated[str | None, Option("--records", help="The dotted path to the records in nested JSON.")],
    "field_paths": Annotated[
        list[str] | None,
        Option("--field", metavar="FIELD=PATH", help="Take a field from a dotted path in nested JSON. Repeatable."),
    ],
    "passing_logs": Annotated[
        list[str] | None,
        Option("--passing-log", help="A passing run's log, whose lines are no cause. Repeatable."),
    ],
    "run": Annotated[str | None, Option(help="A name for the CI run, so that a failure that comes again is counted.")],
    "prompt_characters": Annotated[int | None, Option(help="The longest prompt for the diagnoser. Default: 7000.")],
    "max_reject_share": Annotated[float | None, Option(help="Share of bad rows that still exits 0. Default: 0.")],
    "silence_tag": Annotated[str | None, Option(help="Leave out scenarios with this tag. Default: @allow-duplicate.")],
    "rules": Annotated[Path | None, Option(help="TOML file of regular-expression rules.")],
    "drafter_url": Annotated[str | None, Option(help="Address of the OpenAI-compatible service that drafts.")],
    "drafter_model": Annotated[str | None, Option(help="The model to ask at that service.")],
    "tokens": Annotated[Path | None, Option(help="The file of tokens, which `dedupe-lab token` writes.")],
    "allowed_hosts": Annotated[
        list[str] | None, Option("--allow-host", help="A name under which others reach the server. Repeatable.")
    ],
    "max_upload_megabytes": Annotated[float | None, Option(help="The largest file that may be sent. Default: 100.")],
    "diagnoser": Annotated[str | None, Option(help="A Python function, as MODULE:FUNCTION.")],
}
FAILURES = ("id_column", "encoding", "records_path", "field_paths", "passing_logs", "run")
READING = ("kind", "text_columns", *FAILURES)
MODEL = ("model", "device", "scheduler")
OWN_RULES = ("text_style", "incidental_patterns", "deciding_patterns", "equal_fields")
JUDGE = ("judge", "judge_url", "judge_model", "judge_budget", "judge_workers")
DRAFTER = ("drafter_url", "drafter_model")
POLICY = ("policy", "threshold", "text_version", *OWN_RULES, *JUDGE, *MODEL)


def as_source(sources: list[str]) -> str | list[Path]:
    """A store's address is no path."""
    return sources[0] if len(sources) == 1 else list(map(Path, sources))


def other_set(against: list[str] | None, sources: list[str]) -> str | list[Path] | None:
    """A shell turns `--against train-*.csv` into one file of the other set, and sources that would hide its leaks."""
    if against and len(sources) > 1:
        raise BadParameter(
            f"it takes one path, so {len(sources)} are left as sources. Give one file or folder as the source, and "
            "for the other set a folder, or --against before each file",
            param_hint="--against",
        )
    return as_source(against) if against else None


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these settings as options. Its first parameter receives the ones that were given."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: Any) -> None:
            flags = {name: value for name in names if (value := values.pop(name)) not in (None, [])}
            from dedupe_lab.cli.output import report_reading, start_logs
            from dedupe_lab.core.messages import on_command_line

            start_logs(values.get("logs", False))
            try:
                with on_command_line():
                    command(flags, **values)
                    report_reading()
                sys.stdout.flush()
            except BrokenPipeError:
                # The reader, such as `head`, has all it wants. 141 is the shell's status for that; 1 would mean a gate.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise Exit(141) from None

        own = list(inspect.signature(command).parameters.values())[1:]
        added = [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_SETTINGS[n]) for n in names
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return run

    return decorate
