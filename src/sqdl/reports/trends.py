"""A measure over time as SVG paths in a box of 100 by 100, which the page stretches to fit."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from sqdl.analysis.shares import Shares
from sqdl.reports.opening import period_name
from sqdl.reports.tables import percent, points

_TICK_STEPS = [0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1]
_MOST_TICKS = 6
_MARK_GAP = 30
_MOST_DOTS = 45
_SMALL_PERIOD = 30  # posts, below which a period's wide band does not set the scale


@dataclass
class Line:
    colour: str
    path: str
    band: str
    dots: str


@dataclass
class Trend:
    lines: list[Line]
    bars: str
    most_posts: int


class Trends:
    """Charts of the groups in `shares`, all on the same scales. `colours` is by measure."""

    def __init__(self, shares: Shares, colours: dict[int, str], is_net: bool):
        self._shares, self._colours = shares, colours
        periods = shares.grouping.names["period"]
        distinct = periods.unique().sort()
        times = periods.dt.epoch("s").to_numpy()
        step = np.diff(np.unique(times)).min()
        self._half = 50 * step / (np.ptp(times) + step)  # of a period's width
        self._x = self._half * (1 + 2 * (times - times.min()) / step)
        self.marks: list[tuple[float, str]] = []
        for x, at in zip(*np.unique(self._x, return_index=True), strict=True):
            if not self.marks or x - self.marks[-1][0] >= _MARK_GAP:
                self.marks.append((float(x), _mark(periods[int(at)], distinct)))
        self._has_dots = len(distinct) <= _MOST_DOTS

        sizes = shares.grouping.sizes
        low, high = (
            bound[sizes >= min(_SMALL_PERIOD, np.median(sizes))][:, [*colours]]
            for bound in shares.estimate[1:]
        )
        values = np.nan_to_num(
            [*low.ravel(), *high.ravel(), *shares.estimate.shares[:, [*colours]].ravel(), 0]
        )
        for step in _TICK_STEPS:
            first, last = (
                int(np.floor(values.min() / step + 1e-6)),
                int(np.ceil(values.max() / step - 1e-6)),
            )
            if last - first < _MOST_TICKS:
                break
        last = max(last, first + 1)
        self._range = first * step, last * step
        name = points if is_net else percent
        self.ticks = [(float(self._y(at * step)), name(at * step)) for at in range(first, last + 1)]

    def of(self, rows: np.ndarray) -> Trend:
        """`rows` are one group's periods."""
        x, sizes, lines = self._x[rows], self._shares.grouping.sizes[rows], []
        for column, colour in self._colours.items():
            value, low, high = (self._y(each[rows, column]) for each in self._shares.estimate)
            known = np.flatnonzero(~np.isnan(value))
            # Months differ in length, so a gap is more than one and a half of the shortest step.
            runs = np.split(known, np.flatnonzero(np.diff(x[known]) > 3 * self._half) + 1)
            path = band = dots = ""
            for run in filter(len, runs):
                wide = x[run] if len(run) > 1 else x[run] + np.array([-0.5, 0.5]) * self._half
                path += f"M{_points(x[run], value[run])}"
                band += f"M{_points(wide, high[run])} {_points(wide[::-1], low[run][::-1])}Z"
                if self._has_dots or len(run) == 1:
                    dots += "".join(f"M{x[at]:.2f},{value[at]:.1f}h0" for at in run)
            lines.append(Line(colour, path, band, dots))
        bars = "".join(
            f"M{at - 0.8 * self._half:.2f},100v{-height:.0f}h{1.6 * self._half:.3f}V100"
            for at, height in zip(x, np.ceil(100 * sizes / sizes.max()), strict=True)
        )
        return Trend(lines, bars, int(sizes.max()))

    def by_group(self, wanted: pl.DataFrame) -> list[Trend]:
        """For each row of group names."""
        rows = self._shares.grouping.names.group_by(wanted.columns).agg("group")
        found = wanted.join(rows, on=wanted.columns, maintain_order="left")["group"]
        return [self.of(each.to_numpy()) for each in found]

    def _y(self, values: np.ndarray | float) -> np.ndarray:
        bottom, top = self._range
        return np.clip(100 * (top - values) / (top - bottom), 0, 100)


def _mark(period: datetime, periods: pl.Series) -> str:
    """The report's heading has the year, if there is only one."""
    name = period_name(period, periods)
    return name.replace(f" {period.year}", "") if periods.dt.year().n_unique() == 1 else name


def _points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{a:.2f},{b:.1f}" for a, b in np.broadcast(x, y))
