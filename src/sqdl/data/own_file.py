"""Training data from the user's own file, and the demo that ships in the same form."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from sqdl.data.corpus import Dataset
from sqdl.data.reading import PostReader, ReadOptions, period_start
from sqdl.errors import SqdlError


@dataclass(kw_only=True)
class File(Dataset):
    path: str | None = None
    test_path: str | None = None
    text: str | None = None
    label: str | None = None
    group: str | None = None
    time: str | None = None
    every: str = "1d"  # with a time column and no group column, periods are the groups
    timezone: str = "UTC"
    date_order: str | None = None
    encoding: str | None = None

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        if not self.path:
            raise SqdlError("data=file needs a file. Add data.path=posts.csv.")
        train = self._read_file(self.path)
        if not self.test_path:
            return train, None
        spelling = {name.casefold(): name for name in train["label"].unique()}
        test = self._read_file(self.test_path)
        respelt = {name: spelling.get(name.casefold(), name) for name in test["label"].unique()}
        return train, test.with_columns(pl.col("label").replace(respelt))

    def relabel(self, posts: pl.DataFrame) -> pl.DataFrame:
        return posts  # the reader has done it

    def _read_file(self, path: str) -> pl.DataFrame:
        options = ReadOptions(
            text=self.text,
            label=self.label,
            time=self.time,
            want_label=True,
            want_time=self.time is not None and self.group is None,
            labels=self.labels,
            timezone=self.timezone,
            date_order=self.date_order,
            encoding=self.encoding,
            option_style="data.{}=",
        )
        if self.group is not None:
            options = replace(options, by=(str(self.group),))
        reader = PostReader(Path(str(path)).expanduser(), options)
        posts = reader.read()
        self.notes.append(f"{Path(str(path)).name}: {reader.tally}")
        if self.group is not None:
            return posts.rename({f"by:{self.group}": "group"})
        if self.time is not None:
            period = period_start(pl.col("time"), self.every)
            return posts.with_columns(group=period.dt.strftime("%Y-%m-%d %H:%M"))
        return posts


@dataclass(kw_only=True)
class Demo(File):
    path: str | None = str(Path(__file__).with_name("demo.csv"))
    group: str | None = "topic"

    caveat = "This model learned from invented posts. Train on real ones before you rely on it."

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        self.notes.append("The demo is model-written and model-labelled: its scores are no result.")
        return super().read()
