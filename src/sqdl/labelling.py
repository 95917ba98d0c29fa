"""`sqdl label`: one post at a time, one key for each label."""

import shutil
import string
import sys
import textwrap
from pathlib import Path

import polars as pl
import typer
from rich.console import Console

from sqdl.data.reading import read_table
from sqdl.data.reading.labels import CHOICE_SEPARATOR
from sqdl.errors import SqdlError, printable
from sqdl.reports.export import writable_suffixes
from sqdl.reports.sheet import CHOICES_TAB, write_sheet

_UNDO, _SKIP, _QUIT = "u\x7f\x08", "s ", "q\x04"
_KEYS = [key for key in string.digits[1:] + string.ascii_letters if key not in "usq"]
_OWN_COLUMNS = ("row", "text", "label", "choices", "chance", "draw")


def label_sheet(path: Path) -> None:
    """Saves after each key, so that it can be stopped at any time and resumed."""
    sheet = _open(path)
    choices = dict(zip(_KEYS, sheet["choices"][0].split(CHOICE_SEPARATOR), strict=False))
    labels = sheet["label"].to_list()
    waiting, at = [row for row, label in enumerate(labels) if not (label or "").strip()], 0
    saved_at = path.stat().st_mtime_ns
    while waiting:
        _show(sheet, waiting[at] if at < len(waiting) else None, labels, choices)
        key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
        if key in _QUIT or (at == len(waiting) and key not in _UNDO):  # "" ends piped keys
            break
        if key in _UNDO and at:
            at -= 1
            labels[waiting[at]] = None
        elif key in choices or key in _SKIP:
            labels[waiting[at]] = choices.get(key)
            at += 1
        else:
            continue
        if path.stat().st_mtime_ns != saved_at:
            raise SqdlError(f"Something else has changed {path}. Close that, and start again.")
        write_sheet(sheet.with_columns(label=pl.Series(labels, dtype=pl.String)), path, True)
        saved_at = path.stat().st_mtime_ns
    done = sum(bool(label) for label in labels)
    print(printable(f"{done} of {len(labels)} labelled. Add --labels {path} to `sqdl quantify`."))


def _open(path: Path) -> pl.DataFrame:
    sheet = read_table(path).rename(
        lambda name: name.lower() if name.lower() in _OWN_COLUMNS else name
    )
    if {"text", "label", "choices"} - set(sheet.columns) or not sheet["choices"].head(1).count():
        raise SqdlError(f"{path} lacks text, label or choices. Give a sheet from `sqdl audit`.")
    tabs = []
    if path.suffix.lower() == ".xlsx":
        import fastexcel

        tabs = [tab for tab in fastexcel.read_excel(path).sheet_names if tab != CHOICES_TAB]
    if len(tabs) > 1 or path.suffix.lower() not in writable_suffixes():
        raise SqdlError(f"Saving {path} would lose part of it. Copy its posts into a .csv file.")
    return sheet


def _show(sheet: pl.DataFrame, row: int | None, labels: list[str], choices: dict[str, str]) -> None:
    Console().clear()
    print(f"{sum(map(bool, labels))} of {len(labels)} labelled\n")
    if row is None:
        print("That was the last post. Press u to undo, or any other key to finish.", flush=True)
        return
    post, width = sheet.row(row, named=True), min(shutil.get_terminal_size().columns, 100) - 4
    context = [
        f"{name}: {cell}" for name, cell in post.items() if name not in _OWN_COLUMNS and cell
    ]
    text = (post["text"] or "").removeprefix("'")
    lines = [line for part in text.splitlines() for line in textwrap.wrap(part, width)]
    keys = "   ".join(f"[{key}] {name}" for key, name in choices.items())
    parts = ["   ".join(context), "\n".join(f"  {line}" for line in lines), keys]
    print(
        printable("\n\n".join(filter(None, parts))),
        "[u] undo   [s] skip   [q] quit",
        sep="\n",
        flush=True,
    )
