"""What a training run or an evaluation found, for tables, loggers and reports."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import torch

from sqdl.evaluation import measures
from sqdl.evaluation.scoring import Outcome

BASELINE = "training_shares"


@dataclass
class Results:
    classes: list[str]
    ordered: bool
    level: float
    group_names: list[str]
    labels: np.ndarray
    predicted: np.ndarray
    outcomes: dict[str, dict[str, Outcome]]  # by quantifier, the run's own first, then by protocol
    total: Outcome | None = None  # the sum of the groups' estimates, if there are groups
    validation: dict[str, float] = field(default_factory=dict)
    # Per epoch, or for an estimator per number of posts.
    history: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ranking: pl.DataFrame | None = None

    @property
    def own(self) -> dict[str, Outcome]:
        return next(iter(self.outcomes.values()))

    @cached_property
    def classification(self) -> dict[str, float]:
        return measures.classification_scores(self.labels, self.predicted)

    def metrics(self) -> dict[str, float]:
        scores = self.classification
        metrics = self.validation | {f"test/{name}": value for name, value in scores.items()}
        for quantifier, outcomes in self.outcomes.items():
            prefix = "test" if outcomes is self.own else f"compare/{quantifier}"
            for protocol, outcome in outcomes.items():
                for name, value in outcome.scores(self.ordered).items():
                    metrics[f"{prefix}/{protocol}/{name}"] = value
        return metrics

    def shares(self) -> pl.DataFrame:
        """List true against estimated shares, for the whole test set and each group.

        `natural` is the quantifier's answer for all posts at once, and `total` the groups' sum.
        """
        tables, outcomes = [], self.own | {"total": self.total}
        named = {"natural": ["all"], "total": ["all"], "group": self.group_names}
        for protocol, names in named.items():
            if outcome := outcomes.get(protocol):
                columns = {
                    "n": outcome.sizes[:, None],
                    "true": outcome.true,
                    "share": outcome.shares,
                    "low": outcome.low,
                    "high": outcome.high,
                    "flagged": None if outcome.flagged is None else outcome.flagged[:, None],
                }
                keys = pl.DataFrame({"protocol": protocol, "group": names})
                tables.append(by_class(keys, self.classes, columns))
        return pl.concat(tables)


def by_class(keys: pl.DataFrame, classes: list[str], columns: dict[str, Any]) -> pl.DataFrame:
    """One row per key and class, from columns of [keys, classes] or [keys, 1]."""
    table = keys.join(pl.DataFrame({"class": classes}), how="cross", maintain_order="left_right")
    shape = (len(keys), len(classes))
    return table.with_columns(
        pl.Series(name, torch.as_tensor(values).expand(shape).flatten().cpu().numpy())
        for name, values in columns.items()
        if values is not None
    )
