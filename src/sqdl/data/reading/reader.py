"""Turn the rows of a source into posts, and account for every row."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from sqdl.data.copies import copy_key, is_retweet
from sqdl.data.reading.columns import find_column, match_column
from sqdl.data.reading.labels import Renamer, merge_spellings
from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.sources import open_source
from sqdl.data.reading.table import FAULT, SHORT, as_text, rechunk
from sqdl.data.reading.tally import Tally
from sqdl.data.reading.times import find_date_order, needs_date_order, parse_times
from sqdl.errors import SqdlError, suggest

MAX_POST_CHARS = 5_000
_DEFAULTS = ReadOptions()


class PostReader:
    """Posts from a path, a pandas or Polars frame or Series, or a list of strings or dicts.

    A chunk has `row` (the 0-based data row) and `text`; as the options ask, `label`, `time`,
    `by:<name>` and `source:<name>`; and `retweets` where the source counts them.
    """

    def __init__(
        self, source: Any, options: ReadOptions = _DEFAULTS, chunk_rows: int = 50_000
    ) -> None:
        self._source, self._options, self._chunk_rows = source, options, chunk_rows
        self._name = str(source) if isinstance(source, str | os.PathLike) else "The input"
        self._table = open_source(source, options)
        self.columns = self._table.columns
        self.tally = Tally()
        if not self.columns:
            raise SqdlError(f"{self._name} has no posts.")
        self._origins = self._resolve_columns()
        self._date_order = options.date_order

    def chunks(self, seen: "SeenPosts | None" = None) -> Iterator[pl.DataFrame]:
        """Frames of 1 to `chunk_rows` posts. Each pass starts the tally anew.

        Readers that share `seen` drop each other's duplicates too.
        """
        self.tally.restart(self._table.notes)
        renamer, seen = Renamer(self._options), seen or SeenPosts()
        kept = self.columns if self._options.keep_columns else []
        for raw in self._raw_chunks([*self._origins.values(), *kept]):
            rows = pl.int_range(raw.height, eager=True) + self.tally.read
            posts = pl.DataFrame(
                [rows.alias("row")]
                + [_trimmed(raw[origin]).alias(name) for name, origin in self._origins.items()]
                + [raw[name].alias(f"source:{name}") for name in kept]
            )
            self.tally.read += raw.height
            if SHORT in raw.columns:
                self.tally.short += int(raw[SHORT].sum())
            if FAULT in raw.columns:
                self.tally.skipped.update(raw[FAULT].drop_nulls())
                posts = posts.filter(raw[FAULT].is_null())
            posts = self._usable(posts, renamer, seen)
            self.tally.used += posts.height
            if posts.height:
                yield posts
        if self._options.want_label:
            renamer.require_all_met()

    def read(self) -> pl.DataFrame:
        """All posts in one frame, each label in its commonest spelling."""
        chunks = list(self.chunks())
        if not chunks:
            raise SqdlError(f"{self._name} has no usable posts: {self.tally}.")
        posts = pl.concat(chunks, rechunk=True)
        if self._options.want_label:
            posts = posts.with_columns(merge_spellings(posts["label"]))
        return posts

    def _resolve_columns(self) -> dict[str, str]:
        """The source column behind each column of a chunk."""
        options = self._options
        origins = {"text": self._column("text", options.text)}
        if options.want_label:
            origins["label"] = self._column("label", options.label)
        if options.want_time:
            origins["time"] = self._column("time", options.time)
        origins |= {f"by:{name}": self._column("by", name) for name in options.by}
        if retweets := find_column(self.columns, "retweets"):
            origins["retweets"] = retweets
        return origins

    def _column(self, option: str, name: str | None) -> str:
        columns = self.columns
        found = find_column(columns, option) if name is None else match_column(columns, name)
        if found is not None:
            return found
        shown = [column if len(column) <= 40 else f"{column[:37]}..." for column in columns[:80]]
        if name is None:
            message = (
                f"{self._name} has no obvious {option} column. Name it with "
                f"{self._options.spell(option, 'NAME')}. Its columns: {', '.join(shown)}."
            )
        else:
            message = (
                f"{self._name} has no column '{name}' for "
                f"{self._options.spell(option).rstrip('=')}. {suggest(name, shown)}"
            )
        if option == "text" and isinstance(self._source, str | os.PathLike):
            longest = max(range(len(columns)), key=lambda index: len(columns[index])) + 1
            message += (
                " If the file has no header, name columns by position, "
                f"as in {self._options.spell('text', f'column_{longest}')}."
            )
        raise SqdlError(message)

    def _raw_chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        return rechunk(self._table.frames(list(dict.fromkeys(columns))), self._chunk_rows)

    def _usable(self, posts: pl.DataFrame, renamer: Renamer, seen: "SeenPosts") -> pl.DataFrame:
        options, text = self._options, pl.col("text")
        groups = [name for name in self._origins if name.startswith("by:")]
        posts = self._skip(posts, text.is_null(), "no text")
        posts = posts.with_columns(
            _plain(text.str.head(MAX_POST_CHARS)),
            *(_plain(pl.col(name)).fill_null("") for name in groups),
            was_cut=text.str.len_chars() > MAX_POST_CHARS,
        )
        if options.want_label:
            posts = self._skip(posts, pl.col("label").is_null(), "no label")
            posts = posts.with_columns(renamer.rename(posts["label"]))
            posts = self._skip(posts, pl.col("label").is_null(), "dropped label")
        if options.want_time:
            posts = self._skip(posts, pl.col("time").is_null(), "no time")
            posts = posts.with_columns(self._parse_times(posts["time"]))
            posts = self._skip(posts, pl.col("time").is_null(), "unreadable time")
        if options.drop_retweets:
            posts = self._skip(posts, is_retweet(text), "retweet")
        if options.drop_duplicates:
            hashes = posts.select(copy_key(text), *groups).hash_rows()
            posts = self._skip(posts, pl.lit(seen.repeats(hashes)), "duplicate")
        if "retweets" in self._origins:
            posts = posts.with_columns(_count(pl.col("retweets")))
        self.tally.truncated += int(posts["was_cut"].sum())
        return posts.drop("was_cut")

    def _skip(self, posts: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        kept = posts.filter(~condition)
        if kept.height < posts.height:
            self.tally.skipped[reason] += posts.height - kept.height
        return kept

    def _parse_times(self, times: pl.Series) -> pl.Series:
        if self._date_order is None and needs_date_order(times):
            origin = self._origins["time"]
            column = (_trimmed(raw[origin]) for raw in self._raw_chunks([origin]))
            self._date_order = find_date_order(column, self._options)
        parsed = parse_times(times, self._options.timezone, self._date_order)
        if parsed.has_nulls() and "unreadable time" not in self.tally.skipped:
            example = times.filter(parsed.is_null())[0]
            self.tally.notes.append(f"first unreadable time: {example[:40]!r}")
        return parsed


class SeenPosts:
    """The hashes met so far, as a sorted array: 8 bytes a post, where a set takes about 70."""

    def __init__(self) -> None:
        self._sorted = np.array([np.iinfo(np.uint64).max], dtype=np.uint64)  # ends every search

    def repeats(self, hashes: pl.Series) -> pl.Series:
        values = hashes.to_numpy()
        known = self._sorted[self._sorted.searchsorted(values)] == values
        repeated = pl.Series(known) | ~hashes.is_first_distinct()
        new = hashes.filter(~repeated).sort().to_numpy()
        self._sorted = np.insert(self._sorted, self._sorted.searchsorted(new), new)
        return repeated


def _trimmed(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().replace("", None)


def _plain(cell: pl.Expr) -> pl.Expr:
    """Without differences that nobody can see: split accents and no-break spaces."""
    # Normalising is slow, so it sees only the cells with a combining mark or Hangul letter.
    split = pl.when(cell.str.contains("[\u0300-\u036f\u0653-\u0655\u1100-\u11ff\u3099\u309a]"))
    composed = pl.coalesce(split.then(cell).str.normalize("NFC"), cell)
    return composed.str.replace_all("\xa0", " ", literal=True)


def _count(cell: pl.Expr) -> pl.Expr:
    """A whole number, with or without thousands separators; null for anything else."""
    grouped = cell.str.contains(r"^[0-9]{1,3}(?:[,.\s][0-9]{3})+$")
    digits = pl.when(grouped).then(cell.str.replace_all(r"\D", "")).otherwise(cell)
    return digits.str.normalize("NFKC").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
