"""The posts of one analysis: a frame, a list, or any number of files read as one."""

import os
from collections.abc import Iterator
from os.path import exists, expanduser
from pathlib import Path
from typing import Any

import polars as pl

from sqdl.data.reading import PostReader, ReadOptions, SeenPosts, expand_paths, period_start
from sqdl.errors import SqdlError

CHUNK_POSTS = 20_000


class Source:
    def __init__(self, posts: Any, options: ReadOptions, every: str | None = None):
        if isinstance(posts, str | os.PathLike):
            posts = [Path(posts)]
        are_paths = isinstance(posts, list | tuple) and posts and all(map(_is_path, posts))
        self.paths = expand_paths(posts) if are_paths else []
        self.options, self._inputs = options, self.paths or [posts]
        self._period = None if every is None else period_start(pl.col("time"), every)
        self.group_columns = [f"by:{name}" for name in dict.fromkeys(options.by)]
        self.account: list[str] = []  # of every row, after a pass
        self.rows_read = self.rows_used = 0

    @property
    def key_columns(self) -> list[str]:
        return self.group_columns if self._period is None else [*self.group_columns, "period"]

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Rows are numbered on from one file to the next."""
        seen, self.account = SeenPosts(), []
        self.rows_read = self.rows_used = 0
        if self.options.drop_duplicates and len(self._inputs) > 1:
            for item in self._inputs:  # the earliest copy may be in any file
                PostReader(item, self.options, CHUNK_POSTS).survey(seen)
        for item in self._inputs:
            reader = PostReader(item, self.options, CHUNK_POSTS)
            for chunk in reader.chunks(seen):
                chunk = chunk.with_columns(pl.col("row") + self.rows_read)
                yield chunk if self._period is None else chunk.with_columns(period=self._period)
            self.rows_read += reader.tally.read
            self.rows_used += reader.tally.used
            self.account.append(f"{item.name}: {reader.tally}" if self.paths else str(reader.tally))
        if not self.rows_used:
            raise SqdlError(f"There is no usable post. {'; '.join(self.account)}.")


def _is_path(item: Any) -> bool:
    """Unlike pathlib, os.path takes any text without raising an error."""
    is_name = isinstance(item, str) and bool(item.strip(". /~"))
    return isinstance(item, os.PathLike) or (is_name and exists(expanduser(item)))  # noqa: PTH110, PTH111


def user_names(table: pl.DataFrame) -> pl.DataFrame:
    """Give the user's columns their own names, unless sqdl's columns have taken those."""
    names: dict[str, str] = {}
    for column in table.columns:
        kind, _, name = column.partition(":")
        if kind in ("by", "source"):
            while name in table.columns or name in names.values():
                name = f"input_{name}"
            names[column] = name
    return table.rename(names)
