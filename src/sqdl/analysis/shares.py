"""Shares with intervals for the groups and periods of a source."""

from dataclasses import dataclass

import polars as pl
from torch import Tensor

from sqdl.analysis.audit import best_distinct
from sqdl.analysis.scan import Scan
from sqdl.analysis.source import Source
from sqdl.evaluation.results import by_class
from sqdl.pipeline.pipeline import Pipeline

_TYPICAL_POSTS = 5


@dataclass
class Shares:
    pipeline: Pipeline
    source: Source
    scanned: Scan
    level: float
    labels: Tensor | None
    notes: list[str]

    def table(self, columns: list[str]) -> pl.DataFrame:
        """One row per class and distinct value of `columns`."""
        names, samples = self.scanned.samples(columns)
        estimate = self.pipeline.estimator.estimate(
            self.scanned.evidence, samples, self.level, self.labels
        )
        values = {
            "n": samples.sizes[:, None],
            "share": estimate.shares,
            "low": estimate.low,
            "high": estimate.high,
            "flagged": estimate.flagged[:, None],
        }
        table = by_class(names, self.pipeline.classes, dict(values))
        return table.drop("sample").with_columns(pl.col("low", "high").fill_nan(None))

    def typical_posts(self) -> pl.DataFrame:
        """For each class, the posts that the model is surest of."""
        sureness, best = self.scanned.evidence.probabilities.max(1)
        classes = pl.Series(self.pipeline.classes).gather(best.numpy())
        candidates = pl.DataFrame(
            {"class": classes, "row": self.scanned.rows, "worth": sureness.numpy()}
        )
        return best_distinct(candidates, self.source, ["class"], _TYPICAL_POSTS)


def clear_differences(table: pl.DataFrame) -> pl.DataFrame:
    """For each share, how many others of its class lie wholly below or above it."""
    table = table.drop_nulls("low")
    below = pl.col("high").sort().search_sorted(pl.col("low"), side="left").over("class")
    above = (pl.len() - pl.col("low").sort().search_sorted(pl.col("high"), side="right")).over(
        "class"
    )
    return table.with_columns(higher_than=below, lower_than=above)


def clear_changes(table: pl.DataFrame, within: list[str]) -> pl.DataFrame:
    """In each series, the largest move whose interval parts from the previous or first period's."""
    found = []
    for pick in (pl.Expr.shift, pl.Expr.first):
        before = pick(pl.col("period", "share", "low", "high")).over(within).name.suffix("_before")
        apart = (pl.col("low") > pl.col("high_before")) | (pl.col("high") < pl.col("low_before"))
        found.append(table.with_columns(before).filter(apart))
    size = (pl.col("share") - pl.col("share_before")).abs()
    changes = pl.concat(found).sort(size, descending=True, maintain_order=True)
    return changes.unique(within, keep="first", maintain_order=True)
