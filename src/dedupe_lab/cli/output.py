"""Results go to standard output; messages, progress and logs go to standard error."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import TextIOWrapper
from itertools import islice
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from dedupe_lab.core.tables import OneRow, Table

FAILED, BAD_INPUT, IN_PART = 1, 2, 3
_WIDTH_OFF_TERMINAL = 200
_ROWS_PER_TABLE = 500
_PROBLEMS_SHOWN = 10


def say(message: str) -> None:
    from dedupe_lab.core.tables import printable
    from dedupe_lab.text.secrets import mask_secrets

    print(printable(mask_secrets(message, "generated")), file=sys.stderr)


def start_logs(verbose: bool | None, is_a_service: bool = False) -> None:
    """Warnings always show. Each decision shows when asked for, or off a terminal in a service or a small run."""
    import logging

    from dedupe_lab.core.logs import send_logs_to

    is_a_person = sys.stderr.isatty() and not verbose
    level = logging.WARNING if is_a_person or verbose is False else logging.INFO
    send_logs_to(logging.StreamHandler(sys.stderr), level, bool(verbose) or is_a_service, is_a_person)


def print_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], form: str, brief: Sequence[str] = ()) -> None:
    """A terminal has room for the `brief` columns; the other formats give them all."""
    from dedupe_lab.core.tables import write_csv, write_jsonl

    if form == "jsonl":
        write_jsonl(rows, sys.stdout)
    elif form == "csv":
        if isinstance(sys.stdout, TextIOWrapper):
            # CSV ends its own lines, and Windows would add a second carriage return to each.
            sys.stdout.reconfigure(newline="")
        write_csv(rows, columns, sys.stdout)
    else:
        _print_table(iter(rows), brief or columns)


def print_table(table: "Table", form: str, *brief: str) -> None:
    print_rows(table, table.columns, form, brief)


def print_one(result: "OneRow", form: str) -> None:
    if form == "table":
        _print_table(iter(result.listing()), ("field", "value"), header=False)
    else:
        row = result.row() if form == "jsonl" else result.flat_row()
        print_rows([row], list(row), form)


def _print_table(rows: Iterator[Mapping[str, Any]], columns: Sequence[str], header: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    from dedupe_lab.core.tables import as_cell, printable

    console = Console(width=None if sys.stdout.isatty() else _WIDTH_OFF_TERMINAL, highlight=False)
    empty = True
    while page := list(islice(rows, _ROWS_PER_TABLE)):
        cells = [[printable(as_cell(row[name])) for name in columns] for row in page]
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=header, padding=(0, 1, 0, 0))
        for place, name in enumerate(columns):
            # Ids and figures are there to be copied, so they are never broken across lines.
            short = max(len(row[place]) for row in cells) <= 20
            heading = (
                name.replace("_", "\n" if short else " ")
                if len(name) > 14 or "count" in name
                else name.replace("_", " ")
            )
            grid.add_column(heading, overflow="fold", no_wrap=short)
        for row in cells:
            grid.add_row(*map(Text, row))
        with console.capture() as captured:
            console.print(grid)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))
        empty = False
    if empty:
        say("Nothing to show.")


def report_problems(problems: Sequence[object], total: int | None = None) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        say(f"set aside: {problem}")
    if (more := (total or len(problems)) - _PROBLEMS_SHOWN) > 0:
        say(f"and {more:,} more rows were set aside")


def report_reading() -> None:
    """How the input was read, and what was left out."""
    from dedupe_lab.core.messages import take_told

    for line in take_told():
        say(line)


def finish(failed: bool = False, in_part: bool = False) -> None:
    report_reading()
    if failed or in_part:
        raise typer.Exit(FAILED if failed else IN_PART)


def too_many_rejects(flags: Mapping[str, Any], set_aside: int, kept: int) -> bool:
    from dedupe_lab.core.settings import load_settings

    return not load_settings(**flags).tolerates(set_aside, set_aside + kept)
