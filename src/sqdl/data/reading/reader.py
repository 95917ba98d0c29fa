"""Turn the rows of a source into posts, and account for every row."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from sqdl.data.copies import copy_key, is_retweet
from sqdl.data.reading.columns import find_column, match_column
from sqdl.data.reading.conditions import Condition
from sqdl.data.reading.labels import Renamer, merge_spellings
from sqdl.data.reading.numbers import NumberParser, parse_counts
from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.sources import open_source
from sqdl.data.reading.table import FAULT, SHORT, WholeColumn, rechunk, trimmed
from sqdl.data.reading.tally import Tally
from sqdl.data.reading.times import TimeParser
from sqdl.errors import SqdlError, suggest

MAX_POST_CHARS = 5_000
_DEFAULTS = ReadOptions()


class PostReader:
    """Posts from a path, a pandas or Polars frame or Series, or a list of strings or dicts.

    A chunk has `row` (the 0-based data row) and `text`; as the options ask, `label`, `time`,
    `weight`, `by:<name>`, `extra:<name>` and `source:<name>`; and `retweets` where
    the source counts them.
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
        self._conditions = [Condition.parse(written, options) for written in options.where]
        self._origins = self._resolve_columns()
        self._times = TimeParser(options, self._whole_column("time"))
        self._weights = NumberParser(options.weight or "", self._whole_column("weight"))
        self._tests = {
            condition: condition.test(self._whole_column(f"where:{condition}"), options)
            for condition in self._conditions
        }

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
                + [_cells(raw[origin], name) for name, origin in self._origins.items()]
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
        origins |= {f"extra:{name}": self._column("extra", name) for name in options.extra}
        origins |= {f"where:{c}": self._column("where", c.column) for c in self._conditions}
        if options.weight is not None:
            origins["weight"] = self._column("weight", options.weight)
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

    def _whole_column(self, name: str) -> WholeColumn:
        return lambda: (trimmed(raw[:, 0]) for raw in self._raw_chunks([self._origins[name]]))

    def _usable(self, posts: pl.DataFrame, renamer: Renamer, seen: "SeenPosts") -> pl.DataFrame:
        options, text = self._options, pl.col("text")
        groups = [name for name in self._origins if name.startswith("by:")]
        posts = self._skip(self._matching(posts), text.is_null(), "no text")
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
        if options.weight is not None:
            posts = posts.with_columns(self._parse_weights(posts))
        if "retweets" in self._origins:
            posts = posts.with_columns(parse_counts(posts["retweets"]))
        self.tally.truncated += int(posts["was_cut"].sum())
        return posts.drop("was_cut")

    def _matching(self, posts: pl.DataFrame) -> pl.DataFrame:
        for condition, test in self._tests.items():
            cells = posts[f"where:{condition}"]
            meets = test(cells)
            unreadable = meets.is_null() & trimmed(cells).is_not_null()
            if unreadable.any() and meets.count() == 0 and self.tally.read <= self._chunk_rows:
                raise SqdlError(
                    f"The condition '{condition}' cannot be compared with values such as "
                    f"'{cells.filter(unreadable)[0]}'. Give a value of the column's kind."
                )
            posts = posts.with_columns(meets.alias(cells.name))
            posts = self._skip(posts, pl.lit(unreadable), f"unreadable {condition.column}")
            posts = self._skip(posts, ~pl.col(cells.name).fill_null(False), f"not {condition}")
            posts = posts.drop(cells.name)
        return posts

    def _parse_weights(self, posts: pl.DataFrame) -> pl.Series:
        cells, weights = trimmed(posts["weight"]), self._weights(posts["weight"])
        wrong = cells.is_not_null() & ~(weights.is_finite() & (weights >= 0)).fill_null(False)
        if wrong.any():
            raise SqdlError(
                f"{self._name} has the weight '{cells.filter(wrong)[0][:40]}' in data row "
                f"{posts['row'].filter(wrong)[0] + 1:,}. A weight is a number of 0 or more: "
                "correct it, or leave such rows out with "
                f"{self._options.spell('where', repr(f'{self._options.weight}>=0'))}."
            )
        self.tally.weightless += weights.null_count()
        return weights.fill_null(0)

    def _skip(self, posts: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
        kept = posts.filter(~condition)
        if kept.height < posts.height:
            self.tally.skipped[reason] += posts.height - kept.height
        return kept

    def _parse_times(self, times: pl.Series) -> pl.Series:
        parsed = self._times(times)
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


def _cells(column: pl.Series, name: str) -> pl.Series:
    """Text, but numbers that will be used as numbers need no parsing."""
    as_number = column.dtype.is_numeric() and name.startswith(("weight", "where:"))
    return (column if as_number else trimmed(column)).alias(name)


def _plain(cell: pl.Expr) -> pl.Expr:
    """Without differences that nobody can see: split accents and no-break spaces."""
    # Normalising is slow, so it sees only the cells with a combining mark or Hangul letter.
    split = pl.when(cell.str.contains("[\u0300-\u036f\u0653-\u0655\u1100-\u11ff\u3099\u309a]"))
    composed = pl.coalesce(split.then(cell).str.normalize("NFC"), cell)
    return composed.str.replace_all("\xa0", " ", literal=True)
