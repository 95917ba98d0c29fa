"""Shares with intervals for any grouping of the scored posts."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from sqdl.analysis.grouping import Grouping
from sqdl.analysis.matching import Matched
from sqdl.analysis.scoring import ScoredPosts
from sqdl.evaluation.results import by_class
from sqdl.pipeline.pipeline import Pipeline
from sqdl.uncertainty.posterior import Estimate, Posterior

NET = "net"


@dataclass
class Analysis:
    """One input, scored once. `notes` tell how it was read and what its labels showed."""

    pipeline: Pipeline
    table: ScoredPosts
    labels: Matched | None
    level: float
    notes: list[str]
    _groupings: dict[tuple[str, ...], "Shares"] = field(default_factory=dict)

    def by(self, columns: list[str]) -> "Shares":
        if tuple(columns) not in self._groupings:
            grouping = Grouping(self.table, columns)
            given = self.labels.for_posterior(grouping) if self.labels else (grouping.cells(), None)
            self._groupings[tuple(columns)] = Shares(self, grouping, self.pipeline.quantify(*given))
        return self._groupings[tuple(columns)]

    @property
    def measures(self) -> dict[str, np.ndarray]:
        """Each class, and `net` for ordered classes, as weights of the classes' shares."""
        classes, polarity = self.pipeline.classes, self.pipeline.polarity
        own = dict(zip(classes, np.eye(len(classes)), strict=True))
        return own if polarity is None or NET in own else own | {NET: np.array(polarity)}


@dataclass
class Shares:
    analysis: Analysis
    grouping: Grouping
    posterior: Posterior

    @cached_property
    def estimate(self) -> Estimate:
        """For each group and each of the analysis's measures."""
        measures = np.array([*self.analysis.measures.values()])
        members = self.grouping.members if "topic" in self.grouping.columns else None
        estimate = self.posterior.estimate(self.analysis.level, measures, members)
        return Estimate(*(values[: len(self.grouping.names)] for values in estimate))

    @property
    def irrelevant(self) -> np.ndarray | None:
        """The estimated number in each group, if a label says that there are any."""
        if self.posterior.columns == self.posterior.classes:
            return None
        totals = self._of_groups(self.posterior.totals)
        return self.grouping.sizes * totals[:, -1] / totals.sum(1).clip(min=1e-300)

    def table(self, net: bool = False) -> pl.DataFrame:
        """One row per group and class."""
        names = [*self.analysis.measures] if net else self.analysis.pipeline.classes
        shares, low, high = (values[:, : len(names)] for values in self.estimate)
        values = {"n": self.grouping.sizes[:, None], "share": shares, "low": low, "high": high}
        values["flagged"] = self._of_groups(self.posterior.flagged[:, None]) > 0
        if self.irrelevant is not None:
            values["irrelevant"] = self.irrelevant.round().astype(int)[:, None]
        return by_class(self.grouping.names, names, values).drop("group", "all").fill_nan(None)

    def _of_groups(self, of_cells: np.ndarray) -> np.ndarray:
        return self.grouping.members @ of_cells[: self.grouping.members.shape[1]]
