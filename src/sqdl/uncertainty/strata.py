"""Merge a cell's unlabelled units into a few strata, so that a large cell costs no more to draw."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sqdl.uncertainty.cells import Cells, summing

_SHARED_WEIGHT = 1e-3  # of its group, above which a text is drawn once for all periods


class Strata(NamedTuple):
    """Sets of units with one cell and like probabilities, in the order of their cells."""

    averages: sparse.csr_matrix  # strata by units; each row adds up to 1
    cells: np.ndarray
    weights: np.ndarray
    trials: np.ndarray  # so many posts of equal weight would vary as much (Kish 1965)
    shared_texts: np.ndarray  # numbers a text whose copies lie in several cells, else -1

    def take(self, rows: slice) -> "Strata":
        return Strata(*(values[rows] for values in self))


def by_score(probabilities: np.ndarray, group: np.ndarray | int = 0) -> np.ndarray:
    """Return a key that sorts posts by group, then by class, then by sureness."""
    best = probabilities.argmax(1)
    sureness = np.take_along_axis(probabilities, best[:, None], axis=1)[:, 0]
    return group * probabilities.shape[1] + best + sureness / 2.0


def stratify(cells: Cells, probabilities: np.ndarray, is_open: np.ndarray, most: int) -> Strata:
    """Cut each cell's open units into about `most` strata of equal weight."""
    shared = _shared_texts(cells)
    units = np.flatnonzero(is_open & (cells.units.weights > 0))
    # Shared texts come last in their cell.
    halves = 2 * cells.units.cells[units] + (shared[units] >= 0)
    units = units[np.argsort(by_score(probabilities[units], halves))]
    cell, weights = cells.units.cells[units], cells.units.weights[units]

    parts = weights / np.bincount(cell, weights)[cell]
    # Each cell's parts add up to 1, so the running sum numbers the strata of all cells. A heavy
    # unit spans several strata's weight, and so gets one to itself.
    place = ((parts.cumsum() - parts / 2) * most).astype(int)
    is_first = (np.diff(place, prepend=-1) != 0) | (np.diff(cell, prepend=-1) != 0)
    is_first |= (np.bincount(cell)[cell] <= most) | (shared[units] >= 0)
    stratum, first = is_first.cumsum() - 1, np.flatnonzero(is_first)

    totals = np.bincount(stratum, weights)
    within = weights / totals[stratum]
    averages = sparse.csr_matrix(
        (within.astype(np.float32), units, np.append(first, len(units))),
        (len(first), len(is_open)),
    )
    trials = np.round(1 / np.bincount(stratum, within**2)).astype(int)
    return Strata(averages, cell[first], totals, trials, shared[units[first]])


def _shared_texts(cells: Cells) -> np.ndarray:
    """Number the texts that span periods and weigh enough to matter, and give other units -1."""
    units = cells.units
    shared = np.full(len(units.texts), -1, dtype=np.int32)
    spanning = np.flatnonzero(np.bincount(units.texts)[units.texts] > 1)
    texts, groups = units.texts[spanning], cells.groups[units.cells[spanning]]
    of_cells = np.bincount(units.cells, units.weights, len(cells))
    of_groups = summing(cells.groups, cells.groups.max() + 1) @ of_cells
    of_texts = np.bincount(texts, units.weights[spanning])
    spanning = spanning[of_texts[texts] > _SHARED_WEIGHT * of_groups[groups]]
    shared[spanning] = np.unique(units.texts[spanning], return_inverse=True)[1]
    return shared
