"""Choose the posts most worth labelling, and read the labels back."""

import os
import re
from typing import Any

import polars as pl
import torch
from torch import Tensor

from sqdl.analysis.scan import Scan
from sqdl.analysis.source import Source, user_names
from sqdl.data.copies import copy_key
from sqdl.data.reading import read_table
from sqdl.errors import SqdlError, suggest
from sqdl.pipeline.pipeline import Pipeline
from sqdl.uncertainty.audit import UNLABELLED

_SPARE_CANDIDATES = 5  # times the posts wanted, so that copies can be passed over


def best_distinct(
    candidates: pl.DataFrame, source: Source, within: list[str], count: int
) -> pl.DataFrame:
    """The `count` rows of highest `worth` within each group, with their text. Copies come last."""
    place = pl.int_range(pl.len()).over(within)
    ranked = candidates.sort("worth", descending=True, maintain_order=True)
    ranked = source.with_text(ranked.filter(place < _SPARE_CANDIDATES * count))
    copy = ~copy_key(pl.col("text")).is_first_distinct().over(within)
    return ranked.sort(copy, maintain_order=True).filter(place < count)


def choose_posts(pipeline: Pipeline, source: Source, scanned: Scan, per_group: int) -> pl.DataFrame:
    names, samples = scanned.samples(source.key_columns)
    candidates = pl.DataFrame(
        {
            "sample": pl.Series(samples.owner.numpy()).cast(names["sample"].dtype),
            "row": scanned.rows.gather(samples.posts.numpy()),
            "worth": pipeline.estimator.worth_labelling(scanned.evidence, samples).numpy(),
        }
    )
    chosen = best_distinct(candidates, source, ["sample"], per_group).join(names, on="sample")
    # In file order, and without the model's guess, so that neither sways the person labelling.
    chosen = chosen.sort("sample", "row").select("row", *source.key_columns, "text")
    return user_names(chosen.with_columns(label=pl.lit(None, pl.String)))


class Labels:
    """A filled-in audit sheet."""

    def __init__(self, sheet: Any, classes: list[str]):
        self._name = str(sheet) if isinstance(sheet, str | os.PathLike) else "The label table"
        table = read_table(sheet)
        columns = {name.strip().lower(): name for name in table.columns}
        if missing := [name for name in ("row", "text", "label") if name not in columns]:
            raise SqdlError(
                f"{self._name} has no column {', '.join(missing)}. "
                "Fill in the file that `sqdl audit` wrote, and keep its header."
            )
        table = table.select(
            pl.col(columns[name]).str.strip_chars().replace("", None).alias(name)
            for name in ("row", "text", "label")
        )
        table = table.remove(pl.all_horizontal(pl.all().is_null()))
        rows = (
            table["row"]
            .str.replace(r"[.,]0{1,2}$", "")
            .str.replace_all(r"[,.\s']", "")
            .cast(pl.Int64, strict=False)
        )
        if rows.has_nulls():
            raise self._mismatch(f"{table['row'].filter(rows.is_null())[0]!r} is not a row number")
        numbers = {
            label: _class_number(label, classes, self._name)
            for label in table["label"].drop_nulls().unique()
        }
        label = pl.col("label").replace_strict(numbers, default=None, return_dtype=pl.Int64)
        self._table = table.with_columns(label, row=rows)
        self._given = self._table.drop_nulls("label").unique(["row", "label"])
        if (twice := self._given.filter(pl.col("row").is_duplicated())).height:
            raise SqdlError(f"{self._name} gives row {twice['row'][0]} two labels. Keep one.")

    def align(self, source: Source, scanned: Scan) -> tuple[Tensor, str]:
        """A class or UNLABELLED for each post, and a line that accounts for the sheet's rows."""
        if (
            beyond := self._table.filter(~pl.col("row").is_between(0, source.rows_read - 1))
        ).height:
            raise self._mismatch(f"the input has no row {beyond['row'][0]}")
        both = source.with_text(self._table.rename({"text": "sheet"}))
        if (
            different := both.remove(_same_text(pl.col("sheet").fill_null(""), pl.col("text")))
        ).height:
            raise self._mismatch(f"the text of row {different['row'][0]} differs")
        if both.is_empty():
            raise self._mismatch("none of its rows is a post")
        labels = scanned.rows.to_frame().join(self._given, "row", "left", maintain_order="left")[
            "label"
        ]
        line = f"{labels.count():,} labels used, {self._table['label'].null_count():,} left empty"
        if unused := len(self._given) - labels.count():
            line += f", {unused:,} on rows that were skipped"
        return torch.tensor(labels.fill_null(UNLABELLED).to_numpy()), line

    def _mismatch(self, cause: str) -> SqdlError:
        return SqdlError(
            f"{self._name} does not match this input: {cause}. Quantify the same input that was "
            "audited, and leave the sheet's row and text columns as they were."
        )


def _class_number(label: str, classes: list[str], sheet: str) -> int:
    def plain(name: str) -> str:
        return re.sub(r"^(-?\d+)[.,]0+$", r"\1", name.casefold().lstrip("'+"))

    for number, name in enumerate(classes):
        if plain(name) == plain(label):
            return number
    raise SqdlError(
        f"{sheet} has the label '{label}', which the model lacks. {suggest(label, classes)}"
    )


def _same_text(sheet: pl.Expr, post: pl.Expr) -> pl.Expr:
    """Spreadsheets change quotes and line breaks, and old encodings lose all but plain letters."""

    def same_in(letters: str) -> pl.Expr:
        sheet_letters, post_letters = (
            text.str.normalize("NFC").str.to_lowercase().str.replace_all(f"[^{letters}]", "")
            for text in (sheet, post)
        )
        return sheet_letters == post_letters

    damaged = sheet.str.contains("[?\ufffd]") | post.str.contains("[A-Za-z]{3}")
    return same_in(r"\p{L}\p{N}") | (damaged & same_in("a-z0-9"))
