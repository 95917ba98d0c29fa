"""The few differences worth telling, among all that could be looked for."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from sqdl.analysis.contrasts import Contrasts, can_compare, cell_count, compare, over_time
from sqdl.analysis.reasons import Explainer, Reason
from sqdl.analysis.shares import NET, Analysis
from sqdl.analysis.topics import Topics
from sqdl.uncertainty.posterior import as_shares

MOST_FINDINGS = 5
FEWEST_POSTS = 15  # on each side, counted as posts of equal weight
_FALSE_ALARMS = 0.05  # the chance of any finding at all, where nothing differs
_SMALLEST = 0.02  # a difference that anyone would act on
_MOST_OF_A_KIND = 3  # on groups or on time, while the other kind has findings left
_TOKENS = 60_000  # read for each finding


@dataclass(eq=False)
class Finding:
    contrasts: Contrasts
    row: int
    column: int  # of the analysis's measures
    evidence: float  # the difference in standard deviations of chance and of the model's error
    own: float  # the measure on the first side
    reasons: list[Reason] = field(default_factory=list)

    @cached_property
    def names(self) -> dict[str, Any]:
        return self.contrasts.names.row(self.row, named=True)

    @property
    def group(self) -> tuple[str, ...]:
        names = self.names
        return tuple(
            names[key] for key in self.contrasts.shares.analysis.table.groups if key in names
        )

    @property
    def period(self) -> datetime | None:
        return self.names.get("period")

    @property
    def size(self) -> dict[str, float]:
        """`difference`, `low` and `high`."""
        summary = self.contrasts.summary
        return {name: float(summary[name][self.row, self.column]) for name in summary}


@dataclass
class Findings:
    found: list[Finding]  # the best supported first
    comparisons: int
    too_many: bool  # whether some groups or periods were too many to compare


def has_net(analysis: Analysis) -> bool:
    return len(analysis.measures) > len(analysis.pipeline.classes)


def find(analysis: Analysis, topics: Topics | None) -> Findings:
    """A finding is clear of the model's error, and beyond chance in so many comparisons."""
    families, too_many = _families(analysis)
    names = [*analysis.measures]
    columns = [names.index(NET)] if has_net(analysis) else list(range(len(names)))
    chances = [_Chance(family, columns) for family in families]
    comparisons = sum(int(chance.is_testable.sum()) for chance in chances)
    tests = max(comparisons, 1) * len(columns) * (2 if analysis.labels else 1)
    bar = -NormalDist().inv_cdf(_FALSE_ALARMS / tests / 2)
    candidates = [finding for chance in chances for finding in chance.beyond(bar)]
    chosen = _varied(sorted(candidates, key=lambda finding: -finding.evidence))
    for contrasts in {id(each.contrasts): each.contrasts for each in chosen}.values():
        own = [finding for finding in chosen if finding.contrasts is contrasts]
        sides = contrasts.cells_used(np.array([finding.row for finding in own]))
        explainer = Explainer(contrasts.shares, sides, topics, _TOKENS * len(own))
        for finding in own:
            [finding.reasons] = explainer.behind(contrasts, finding.row, [finding.column])
    return Findings(chosen, comparisons, too_many)


def _families(analysis: Analysis) -> tuple[list[Contrasts], bool]:
    """Groups against the rest; all posts over time; each group over time."""
    groups, keys = analysis.table.groups, analysis.table.keys
    cuts = [groups]
    if "period" in keys:
        cuts += [["period"], keys] if cell_count(analysis, groups) > 1 else [["period"]]
    possible = [columns for columns in cuts if can_compare(analysis, columns)]
    families = [over_time(analysis.by(columns)) for columns in possible if "period" in columns]
    if groups in possible:
        rest = compare(analysis, "rest", groups)
        # Of a pair, the second row only mirrors the first.
        families.append(rest.take(np.array([0])) if rest.shares.grouping.is_pair else rest)
    return families, any(cell_count(analysis, each) > 1 for each in cuts if each not in possible)


class _Chance:
    """How far two sides would differ if their posts had been dealt out at random."""

    def __init__(self, contrasts: Contrasts, columns: list[int]):
        self.contrasts, self.columns = contrasts, columns
        analysis, cell = contrasts.shares.analysis, contrasts.shares.grouping.cell_of_post
        self.measures = np.array([*analysis.measures.values()])[columns]
        posts = analysis.table.posts
        weights = posts["weight"].to_numpy() if "weight" in posts.columns else np.ones(len(posts))
        weights = weights / max(weights.max(), 1e-300)
        squares = weights**2

        def sums(values: np.ndarray) -> np.ndarray:
            return np.array(contrasts.sums(np.bincount(cell, values)))

        # Uncorrected scores, because those depend on the text alone and not on its group.
        probabilities = analysis.table.scored.evidence.probabilities.numpy()
        total, squared = sums(weights).clip(min=1e-100), sums(squares).clip(min=1e-150)
        self.sizes = total**2 / squared
        self.is_testable = self.sizes.min(0) >= FEWEST_POSTS
        self.spread = np.sqrt((1 / self.sizes).sum(0))
        scores = []
        for measure in self.measures:
            score = probabilities @ measure.astype(probabilities.dtype)
            parts = sums(weights * score)
            mean = parts.sum(0) / total.sum(0)
            moments = [sums(squares * score**power).sum(0) / squared.sum(0) for power in (1, 2)]
            variance = (moments[1] - 2 * mean * moments[0] + mean**2).clip(min=1e-6)
            scores.append(np.subtract(*(parts / total)) / np.sqrt(variance) / self.spread)
        self.scores = np.column_stack(scores)

    def beyond(self, bar: float) -> list[Finding]:
        shares = self.contrasts.shares
        # Student's correction: the mean of a few posts has heavier tails than a normal variable.
        bars = (bar + (bar**3 + bar) / (4 * self.sizes.min(0).clip(min=1)))[:, None]
        is_rare = np.abs(self.scores) > bars
        rows = np.flatnonzero(self.is_testable & (is_rare.any(1) | bool(shares.analysis.labels)))
        if not len(rows):
            return []
        contrasts = self.contrasts.take(rows)
        difference, deviation = (
            contrasts.summary[name][:, self.columns] for name in ("difference", "deviation")
        )
        totals = contrasts.sums(shares.analysis.totals)
        own, both = (
            as_shares(side, self.measures.shape[1]) for side in (totals[0], np.add(*totals))
        )
        variance = both @ self.measures.T**2 - (both @ self.measures.T) ** 2
        noise = deviation**2 + variance.clip(min=1e-6) * self.spread[rows, None] ** 2
        evidence = np.nan_to_num(np.abs(difference) / np.sqrt(noise))
        holds = is_rare[rows] & (self.scores[rows] * difference > 0)
        holds |= (evidence > bars[rows]) & bool(shares.analysis.labels)  # what the model missed
        holds &= contrasts.is_clear[:, self.columns] & (np.abs(difference) >= _SMALLEST)
        best = (evidence * holds).argmax(1)
        return [
            Finding(
                contrasts, row, self.columns[at], evidence[row, at], own[row] @ self.measures[at]
            )
            for row, at in enumerate(best.tolist())
            if holds[row, at]
        ]


def _varied(ranked: list[Finding]) -> list[Finding]:
    """One event shows in many comparisons, and is told once."""
    on_groups = [finding for finding in ranked if finding.period is None][:MOST_FINDINGS]
    on_time: list[Finding] = []
    for finding in (finding for finding in ranked if finding.period is not None):
        if len(on_time) < MOST_FINDINGS and not any(_repeats(finding, told) for told in on_time):
            on_time.append(finding)
    chosen = [
        finding
        for own, other in [(on_groups, on_time), (on_time, on_groups)]
        for finding in own[: max(_MOST_OF_A_KIND, MOST_FINDINGS - len(other))]
    ]
    return sorted(chosen, key=lambda finding: -finding.evidence)[:MOST_FINDINGS]


def _repeats(finding: Finding, told: Finding) -> bool:
    kind = finding.names["kind"]
    # One bad day makes all other days look good, and one half of the days look bad.
    is_echo = kind == "others" and finding.size["difference"] * told.size["difference"] < 0
    if finding.group == told.group and (is_echo or "later" in (kind, told.names["kind"])):
        return True
    periods = [
        {each.period, *[each.names["since"]] * (each.names["kind"] == "previous")}
        for each in (finding, told)
    ]
    are_other_groups = finding.group and told.group and finding.group != told.group
    return bool(periods[0] & periods[1]) and not are_other_groups
