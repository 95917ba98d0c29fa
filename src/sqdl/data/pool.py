"""Readers for the corpora that the ready models learn from, where a plain table will not do."""

import json
import re
import zipfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqdl.data.corpus import Dataset
from sqdl.data.download import fetch
from sqdl.data.published import PublishedTable
from sqdl.data.semeval import SemEval

Row = tuple[str, str | None, str | None]  # text, label, group


@dataclass(kw_only=True)
class GoEmotions(PublishedTable):
    def relabel(self, posts: pl.DataFrame) -> pl.DataFrame:
        several = pl.col("label").str.contains(",")
        return super().relabel(self.skip(posts, several, "rows with several labels"))


@dataclass(kw_only=True)
class VaderRatings(PublishedTable):
    """Each text has a mean rating from -4 to 4."""

    neutral_within: float = 0.5

    def relabel(self, posts: pl.DataFrame) -> pl.DataFrame:
        rating = pl.col("label").cast(pl.Float64)
        label = (
            pl.when(rating.abs() <= self.neutral_within)
            .then(pl.lit("neutral"))
            .when(rating > 0)
            .then(pl.lit("positive"))
            .otherwise(pl.lit("negative"))
        )
        return super().relabel(posts.with_columns(label=label))


@dataclass(kw_only=True)
class SemEvalBefore2017(Dataset):
    """Subtask A of 2013 to 2016 as one corpus. The tweets of 2016 get their topic as group."""

    train: list[str]
    topics: list[str]

    def read(self) -> tuple[pl.DataFrame, None]:
        posts = _semeval(self.train, topics=False)
        topics = _semeval(self.topics, topics=True).select("id", "group")
        return posts.join(topics, "id", "left", maintain_order="left"), None


def _semeval(files: list[str], topics: bool) -> pl.DataFrame:
    parts = SemEval(train=files[:-1], test=files[-1:], topics=topics).read()
    return pl.concat(parts).unique("id", keep="first", maintain_order=True)


@dataclass(kw_only=True)
class Records(Dataset):
    """A corpus whose files are read record by record."""

    train: list[str]
    test: list[str] = field(default_factory=list)

    @abstractmethod
    def rows(self, name: str) -> Iterator[Row]: ...

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        return self._table(self.train), self._table(self.test) if self.test else None

    def _table(self, names: list[str]) -> pl.DataFrame:
        rows = [row for name in names for row in self.rows(name)]
        schema = dict.fromkeys(["text", "label", "group"], pl.String)
        table = pl.DataFrame(rows, schema, orient="row")
        return table if table["group"].count() else table.drop("group")


class DynaSent(Records):
    def rows(self, name: str) -> Iterator[Row]:
        for record in _json_lines(name):
            yield record["sentence"], record["gold_label"], None


class Cebab(Records):
    """Its official split keeps the edits of one review together."""

    def rows(self, name: str) -> Iterator[Row]:
        with zipfile.ZipFile(fetch("cebab/CEBaB-v1.1.zip")) as archive:
            for record in json.loads(archive.read(f"CEBaB-v1.1/{name}")):
                yield record["description"], record["review_majority"], None


class Premo(Records):
    def rows(self, name: str) -> Iterator[Row]:
        for record in json.loads(fetch(name).read_bytes()):
            yield record["raw_message"], record["part2_aggregate"]["polarity"], record["project"]


class NewsMtsc(Records):
    def rows(self, name: str) -> Iterator[Row]:
        for record in _json_lines(name):
            label = _agreed(str(int(target["polarity"])) for target in record["targets"])
            yield record["sentence_normalized"], label, None


class SentFin(Records):
    def rows(self, name: str) -> Iterator[Row]:
        table = pl.read_csv(fetch(name), columns=["Title", "Decisions"])
        for title, decisions in table.iter_rows():
            # Not parsed as a dictionary, because apostrophes in names are not escaped.
            yield title, _agreed(re.findall(r": '(\w+)'", decisions)), None


def _json_lines(name: str) -> Iterator[Any]:
    return map(json.loads, fetch(name).read_bytes().splitlines())


def _agreed(labels: Iterable[str]) -> str | None:
    """A text's label is that of the people or companies it names, if they all have the same."""
    distinct = set(labels)
    return distinct.pop() if len(distinct) == 1 else None
