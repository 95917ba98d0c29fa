"""One posterior over a file's true labels. Every share, interval and contrast is a sum over it."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sqdl.hardware import in_parallel
from sqdl.quantifiers.base import Quantifier
from sqdl.text.tokens import offsets_of, ranges
from sqdl.uncertainty.cells import Cells
from sqdl.uncertainty.corrections import Corrections, Observed
from sqdl.uncertainty.error_model import ErrorModel
from sqdl.uncertainty.labels import Labels
from sqdl.uncertainty.laplace import softmax
from sqdl.uncertainty.prior import Prior, Rows, design
from sqdl.uncertainty.sampling import by_score

_BLOCK_VALUES = 1 << 19  # in a block of draws, to stay within the CPU's cache
_BLOCK_UNITS = 100_000
_WORK = 3e6  # values in all draws, unless that leaves too few draws
_FEWEST_DRAWS = 300
_PARTS = 4  # of a block, drawn side by side; fixed, so that the cores do not change a result
_SURPRISE = 0.25
_FORECAST_CELLS, _FORECAST_UNITS = 40, 30_000


class Estimate(NamedTuple):
    shares: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Posterior:
    """Totals are the weights of each cell's posts in each class, and last in `irrelevant`."""

    def __init__(
        self, model: ErrorModel, quantifier: Quantifier, cells: Cells, labels: Labels | None = None
    ):
        distinct = labels is not None and labels.random is not None
        self.prior = prior = Prior(model, quantifier, cells, distinct)
        units = cells.units
        self.classes = prior.shares.shape[1]
        self.columns = self.classes if labels is None else labels.answers.shape[1]
        self.cell_of_unit = units.samples.owner.cpu().numpy()
        self.open = np.ones(len(units.weights), dtype=bool)  # whether a unit's label is unknown
        self.certain = np.zeros((len(prior.shares), self.columns))
        if labels is not None:
            known = np.flatnonzero(labels.of_unit >= 0)
            self._settle(known, labels.answers[labels.of_unit[known]])
        self.corrections = Corrections(prior, self.columns, Observed.of(prior, labels))
        self.flagged = prior.flagged & (np.bincount(self.cell_of_unit, self.open) > 0)
        self.strata = int(np.clip(4_000 // len(self.certain), 8, 32))
        work = min(len(self.open), len(self.certain) * self.strata) * self.columns
        self.draw_count = int(np.clip(_WORK / work, _FEWEST_DRAWS, 2_000))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of each unit's classes, under the likeliest corrections."""
        blocks = np.array_split(np.arange(len(self.open)), len(self.open) // _BLOCK_UNITS + 1)
        logits = (self.corrections.logits(self.prior.rows(units)) for units in blocks)
        return np.concatenate([softmax(block.astype(np.float32)) for block in logits])

    @cached_property
    def totals(self) -> np.ndarray:
        """The best estimate, as [cells, columns]."""
        units = self.prior.units
        weights = units.weights * self.open
        totals = self._by_cell(weights) @ self.probabilities
        if self.corrections.observed is None:
            # Until labels say otherwise, the quantifier's shares are the best estimate.
            means = self._by_cell(units.copies) @ self.probabilities
            missed = self.prior.shares - as_shares(means, self.classes)
            size = totals.sum(1, keepdims=True)
            totals[:, : self.classes] = (totals[:, : self.classes] + size * missed).clip(min=0)
            totals *= size / totals.sum(1, keepdims=True).clip(min=1e-300)
        return totals + self.certain

    def estimate(
        self, level: float, measures: np.ndarray | None = None, members: Any = None
    ) -> Estimate:
        """Each cell's shares, or the sums of them that the rows of `measures` give.

        With `members`, a matrix of groups by cells, the same for each group's cells together.
        """
        measures = np.eye(self.classes) if measures is None else measures
        totals, blocks = self.totals, self.draws()
        if members is not None:
            cells = np.arange(members.shape[1])
            drawn = np.concatenate([*self.draws(cells)])
            summed = (members @ drawn.reshape(len(cells), -1)).reshape(-1, *drawn.shape[1:])
            totals, blocks = members @ totals[cells], iter([summed])
        shares = as_shares(totals, self.classes) @ measures.T
        bounds = [interval(measures @ as_shares(block, self.classes), level) for block in blocks]
        low, high = np.concatenate(bounds, axis=1)
        return Estimate(shares, np.minimum(low, shares), np.maximum(high, shares))

    def worth_labelling(self) -> np.ndarray:
        """More for unsure units, but only as far as the model's sureness can be trusted."""
        unsure = 1 - np.square(self.probabilities).sum(1).astype(float)
        return (unsure + 0.02 + 5 * self.prior.otherness**4) ** 4

    def narrowing(self, counts: Sequence[int], cells: int, level: float) -> list[float]:
        """By what factor so many further random labels would narrow the first cells' intervals."""
        sizes, rng = np.bincount(self.cell_of_unit)[:cells], np.random.default_rng(0)
        tried = rng.permutation(cells)[:_FORECAST_CELLS]
        tried = np.sort(tried[sizes[tried].cumsum() - sizes[tried] < _FORECAST_UNITS])
        worth = self.worth_labelling()
        weights = self.prior.units.weights * self.open * (worth + worth.mean() / 2)
        order = np.argsort(rng.exponential(size=len(weights)) / weights.clip(min=1e-300))
        order, probabilities, widths = order[self.open[order]], self.probabilities, []
        # The first labels of another corpus tend to show the model less sure than it seems.
        surprise = _SURPRISE * self.prior.otherness * (self.corrections.observed is None)
        for count in [0, *counts]:
            future, units = copy(self), order[:count]
            future.open, future.certain = self.open.copy(), self.certain.copy()
            answers = probabilities[units] + surprise * (1 / self.columns - probabilities[units])
            future._settle(units, answers)
            if len(units):
                future.corrections = self.corrections.expecting(units, answers)
                if surprise:
                    del future.probabilities
            future.draw_count = _FEWEST_DRAWS
            drawn = as_shares(np.concatenate([*future.draws(tried)]), self.classes)
            widths.append(np.nansum(np.diff(interval(drawn, level), axis=0)))
        return [min(1, width / max(widths[0], 1e-9)) for width in widths[1:]]

    def draws(self, cells: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Totals as [cells, columns, draws], a block of cells at a time."""
        cells = np.arange(len(self.certain)) if cells is None else cells
        rng, count = np.random.default_rng(0), self.draw_count
        unknowns = self.corrections.sampler(count, rng)
        sizes = self.prior.units.samples.sizes.cpu().numpy()
        starts, sizes = offsets_of(sizes)[cells], sizes[cells]
        block_of = sizes.clip(max=self.strata).cumsum() * self.columns * count // _BLOCK_VALUES
        for block in np.split(np.arange(len(cells)), np.flatnonzero(np.diff(block_of)) + 1):
            totals = np.repeat(self.certain[cells[block], :, None], count, axis=2)
            units = ranges(starts[block], sizes[block])
            units = units[self.open[units] & (self.prior.units.weights[units] > 0)]
            if len(units):
                rows, means, weights, trials = self._stratify(units)
                matrix, used = design(self.prior.terms(rows, self.columns)[0], *means.shape)
                changes = (matrix.astype(np.float32) @ unknowns(used)).reshape(*means.shape, count)
                logits = changes + np.log(means + 1e-30, dtype=np.float32)[:, :, None]
                counts = _draw_labels(trials, logits, rng).reshape(len(means), -1)
                owner = np.searchsorted(cells[block], rows.cells)
                totals += (_summing(owner, weights / trials, len(block)) @ counts).reshape(
                    totals.shape
                )
            yield totals

    def _stratify(self, units: np.ndarray) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
        """Merge units of one cell and like probabilities, so that a large cell costs no more.

        Returns the strata, their mean probabilities, their weights and their effective sizes.
        """
        found = self.probabilities[units]
        order = np.argsort(by_score(found, self.cell_of_unit[units]))
        units, found = units[order], found[order]
        rows, weights = self.prior.rows(units), self.prior.units.weights[units]
        first, cell, sizes = np.unique(
            rows.cells, return_index=True, return_inverse=True, return_counts=True
        )[1:]
        before = weights.cumsum() - weights
        middle = (before - before[first][cell] + weights / 2) / np.bincount(cell, weights)[cell]
        # A heavy unit spans several strata's weight, and so gets one to itself.
        changes = np.diff(cell * self.strata + (middle * self.strata).astype(int), prepend=-1) != 0
        stratum = (changes | (sizes[cell] <= self.strata)).cumsum() - 1
        total = np.bincount(stratum, weights)
        mean = _summing(stratum, weights / total[stratum], len(total))
        cells = np.zeros(len(total), dtype=int)
        cells[stratum] = rows.cells
        trials = (total**2 / np.bincount(stratum, weights**2)).round().astype(int)
        return Rows(cells, mean @ rows.logs, mean @ rows.lengths), mean @ found, total, trials

    def _settle(self, units: np.ndarray, answers: np.ndarray) -> None:
        self.open[units] = False
        weighted = answers * self.prior.units.weights[units, None]
        np.add.at(self.certain, self.cell_of_unit[units], weighted)

    def _by_cell(self, weights: np.ndarray) -> sparse.csr_matrix:
        return _summing(self.cell_of_unit, weights.astype(float), len(self.certain))


def as_shares(totals: np.ndarray, classes: int) -> np.ndarray:
    """Among the relevant posts; NaN where there is none."""
    with np.errstate(invalid="ignore"):
        return totals[:, :classes] / totals[:, :classes].sum(1, keepdims=True)


def interval(draws: np.ndarray, level: float) -> np.ndarray:
    """The low and high bound over the last axis. They are draws, and so can be exactly true."""
    ordered, known = np.sort(draws), (~np.isnan(draws)).sum(-1, keepdims=True)
    outside = (known * (1 - level) / 2).astype(int)
    places = np.concatenate([outside, known - 1 - outside], axis=-1)
    return np.moveaxis(np.take_along_axis(ordered, places, -1), -1, 0)


def _summing(owner: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_matrix:
    """The matrix that adds up weighted rows by their `owner`, which is sorted."""
    starts = np.searchsorted(owner, np.arange(count + 1))
    return sparse.csr_matrix((weights, np.arange(len(owner)), starts), (count, len(owner)))


def _draw_labels(trials: np.ndarray, logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts of each class. Like `logits`, they are [strata, classes, draws]."""

    def draw(part: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
        rows, own_rng = part
        chances = softmax(logits[rows]).astype(float)
        chances /= chances.sum(1, keepdims=True)
        return own_rng.multinomial(trials[rows, None], chances.swapaxes(1, 2)).swapaxes(1, 2)

    parts = zip(np.array_split(np.arange(len(trials)), _PARTS), rng.spawn(_PARTS), strict=True)
    return np.concatenate(in_parallel(draw, list(parts)))
