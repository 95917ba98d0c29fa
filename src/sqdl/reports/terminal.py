"""Tables and messages on the terminal."""

import logging
import sys
from typing import TYPE_CHECKING

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from sqdl.errors import printable
from sqdl.evaluation.results import Results
from sqdl.reports import tables

if TYPE_CHECKING:
    from sqdl.reports.opening import Opening

_MAX_CELL = 70
_TEST_ROWS = 13


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


MESSAGES = _Messages(logging.INFO)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show_messages(shown: bool = True) -> None:
    """Print what sqdl logs, and send libraries' warnings to the log instead of the terminal."""
    logging.captureWarnings(True)
    log = logging.getLogger("sqdl")
    log.setLevel(logging.DEBUG)
    (log.addHandler if shown else log.removeHandler)(MESSAGES)


def show(table: tables.Table) -> None:
    def text(cell: str) -> Text:
        plain = printable(cell).replace("\n", " ")
        return Text(plain if len(plain) <= _MAX_CELL else f"{plain[: _MAX_CELL - 1]}…")

    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for index, name in enumerate(table.header):
        grid.add_column(
            text(name), justify="left" if index < table.labels else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(text, row))
    _console().print(
        Text(f"\n{printable(table.title)}", style="bold"),
        grid,
        *(Text(printable(note)) for note in table.notes),
        sep="\n",
    )


def show_opening(opening: "Opening") -> None:
    numbered = [f"{rank}. {finding}" for rank, finding in enumerate(opening.findings, 1)]
    lines = [*opening.picture, *numbered, *opening.background, opening.trust]
    _console().print(
        Text("\nFindings", style="bold"), *(Text(printable(line)) for line in lines), sep="\n"
    )
    if opening.rivals:
        show(opening.rivals)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 1000)


def show_results(results: Results) -> None:
    if results.ranking is not None:
        show(tables.ranking_table(results.ranking, 25))
    show(tables.test_shares_table(results, _TEST_ROWS))
    show(tables.errors_table(results))
