"""Read sheets of labels, and tell from their marks how their posts were drawn."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from sqdl.data.reading import MAX_POST_CHARS
from sqdl.data.reading.annotations import read_labels
from sqdl.data.reading.columns import matching_columns
from sqdl.data.reading.labels import label_keys
from sqdl.errors import SqdlError, suggest

IRRELEVANT = "irrelevant"
_MARK = r"(?i)random (\d+) of \d+, 1 in ([\d.]+) of (\d+) posts, (\w+)"


def mark(stands_for: pl.Series, posts: int, tag: int) -> pl.Series:
    """As words, which no spreadsheet turns into a date or gives a decimal comma."""
    return pl.Series(
        f"random {place} of {len(stands_for)}, 1 in {rate:.2f} of {posts} posts, s{tag:x}"
        for place, rate in enumerate(stands_for.clip(0.01), 1)
    )


def sheet_list(labels: Any) -> list[Any]:
    """One sheet may itself be a list, of dicts."""
    if isinstance(labels, list | tuple) and not any(isinstance(each, dict) for each in labels):
        return list(labels)
    return [] if labels is None else [labels]


def sheet_files(labels: Any) -> list[Path]:
    """Return the paths of those sheets that are files."""
    sheets = sheet_list(labels)
    return [Path(each).expanduser() for each in sheets if isinstance(each, str | os.PathLike)]


def read_sheets(
    sheets: list[Any], classes: list[str], columns: list[str], are_random: bool, text: str | None
) -> pl.DataFrame:
    """All their rows: `file`, `row`, `text`, `answer` (a class number), and those of `columns`.

    Rows of a random sample also have `sheet`, `place`, `stands_for` and `population`.
    """
    rows = pl.concat(
        [
            _read(sheet, classes, columns, text).with_columns(number=at)
            for at, sheet in enumerate(sheets)
        ],
        how="diagonal",
    )
    marks = pl.col("draw").str.extract_groups(_MARK).struct
    unmarked = pl.col("number").cast(pl.String) if are_random else None
    return rows.with_columns(
        place=marks[0].cast(pl.Int64),
        stands_for=marks[1].cast(pl.Float64).fill_null(1),
        population=marks[2].cast(pl.Int64),
        sheet=pl.coalesce(marks[3].str.to_lowercase(), unmarked).rank("dense").cast(pl.Int64) - 1,
    ).drop("draw", "number")


def class_numbers(labels: pl.Series, classes: list[str], owner: str, cure: str = "") -> pl.Series:
    """Each label's position among `classes`, however it is spelt."""
    spellings = labels.drop_nulls().unique(maintain_order=True)
    numbers = {key: at for at, key in reversed(list(enumerate(label_keys(classes))))}
    keys = label_keys(unguarded(spellings))
    for spelling, key in zip(spellings, keys, strict=True):
        if key not in numbers:
            raise SqdlError(
                f"{owner} has the label '{spelling}', which the model lacks. "
                f"{suggest(spelling, classes)}{cure.format(spelling)}"
            )
    found = [numbers[key] for key in keys]
    return labels.replace_strict(spellings, found, default=None, return_dtype=pl.Int64)


def unguarded(cells: pl.Series) -> pl.Series:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    return cells.str.replace(r"^'(\s*[=+\-@])", "$1")


def _read(sheet: Any, classes: list[str], columns: list[str], text: str | None) -> pl.DataFrame:
    name = str(sheet) if isinstance(sheet, str | os.PathLike) else "The label table"
    table = read_labels(sheet, name, [*classes, IRRELEVANT], text)

    def column(*names: str | None) -> pl.Series:
        found = next((c for n in names if n for c in matching_columns(table.columns, n)), None)
        return table[found] if found else pl.repeat(None, len(table), dtype=pl.String, eager=True)

    row = column("row").str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[,.\s']", "")
    named = (key.partition(":") for key in columns if ":" in key)
    rows = pl.DataFrame(
        {
            "row": row.cast(pl.Int64, strict=False),
            "text": unguarded(table["text"]).str.head(MAX_POST_CHARS),
            "answer": class_numbers(table["label"], [*classes, IRRELEVANT], name),
            "draw": column("draw"),
            **{"".join(key): unguarded(column(f"input_{key[2]}", key[2])) for key in named},
        }
    ).with_columns(file=pl.lit(name))
    if rows.filter(pl.col("text").is_null())["answer"].count():
        raise SqdlError(f"{name} has a label beside an empty text. Put the text back.")
    given = rows.filter(~table["has_coders"]).drop_nulls(["row", "answer"])
    given = given.unique(["row", "text", "answer"])
    if (twice := given.filter(pl.struct("row", "text").is_duplicated())).height:
        raise SqdlError(f"{name} gives row {twice['row'][0]} two labels. Keep one.")
    return rows.drop_nulls("text")
