"""Argument parsing and printing. Each command imports its work only when it runs, so that the program starts fast."""

import gc
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from dedupe_lab.cli import (
    checking,
    deduplicating,
    ingesting,
    reusing,
    reviewing,
    searching,
    serving,
    stores,
    triaging,
    workbench,
)
from dedupe_lab.cli.output import BAD_INPUT, say
from dedupe_lab.core.errors import DedupeLabError
from dedupe_lab.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (
    deduplicating.app,
    ingesting.app,
    triaging.app,
    reviewing.app,
    serving.app,
    searching.app,
    checking.app,
    workbench.app,
):
    app.add_typer(commands)
for name, group in {
    "suggestions": reviewing.suggestions,
    "correct": reviewing.correct,
    "reuse": reusing.app,
    "labels": workbench.labels,
    "data": workbench.data,
    "store": stores.app,
}.items():
    app.add_typer(group, name=name, no_args_is_help=True)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dedupe-lab {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Merge repeats, explain each decision, and measure the false-merge rate.

    Exit status: 0 done, 1 a gate or check failed, 2 bad usage or unreadable input, 3 done in part.
    """


def main() -> None:
    # Records hold many small objects and few cycles; collecting at the default pace takes a fifth of an ingest.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="dedupe-lab")
    except DedupeLabError as error:
        say(f"error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        say(f"error: {error.filename2 or error.filename or 'the system refused'}: {error.strerror or error}")
        sys.exit(BAD_INPUT)
    finally:
        # The collections at exit would walk all those objects again.
        gc.freeze()
