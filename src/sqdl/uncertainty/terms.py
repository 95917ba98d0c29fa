"""A term is one addition to the log-odds, with unknown coefficients of a known prior variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sqdl.uncertainty.laplace import Coefficients, LevelEffects
from sqdl.uncertainty.words import WordVectors


class Term(NamedTuple):
    """A term has a covariate, whose coefficients the whole file shares, or else a level.

    A covariate is [units, columns], and each column has a coefficient for every class. With
    `is_direction` its columns are the classes, and one coefficient scales them all. A level is
    given for each cell. Every level has offsets and a slope with heavy tails, and may have a
    variance of its own.
    """

    name: str
    variance: float | np.ndarray
    covariate: np.ndarray | WordVectors | None = None
    level: np.ndarray | None = None
    is_direction: bool = False


class Rows(NamedTuple):
    """Units, or means of units, by their covariates. Coefficients then have a variance of 1."""

    covariates: np.ndarray  # [rows, columns]
    directions: np.ndarray  # [rows, classes, directions]
    level_effects: LevelEffects


class Terms:
    """The terms of a prior, sorted by kind. `columns` are the classes, and any `irrelevant`."""

    def __init__(self, terms: Sequence[Term], level_effects: LevelEffects):
        self._level_effects, self.columns = level_effects, len(level_effects.shape)
        self.offsets = [(term.level, _of_levels(term)) for term in terms if term.level is not None]
        shared = [term for term in terms if term.covariate is not None]
        self._covariates = [_scaled(term) for term in shared if not term.is_direction]
        self._directions = [_scaled(term) for term in shared if term.is_direction]
        self.covariate_count = sum(values.shape[1] for values, _ in self._covariates)
        self.direction_count = len(self._directions)

    def rows(self, averages: sparse.csr_matrix) -> Rows:
        """Average the covariates, by a matrix of rows and units whose rows add up to 1."""
        covariates = [scale * _averaged(averages, values) for values, scale in self._covariates]
        directions = np.zeros((averages.shape[0], self.columns, self.direction_count), np.float32)
        for at, (values, scale) in enumerate(self._directions):
            directions[:, : values.shape[1], at] = scale * _averaged(averages, values)
        shape, leaning = self._level_effects
        return Rows(np.hstack(covariates), directions, LevelEffects(shape, averages @ leaning))

    def add_shifts(self, logits: np.ndarray, values_of: Coefficients) -> None:
        """Add to all units' logits what one value gives. It has a row of offsets for each unit."""
        offsets, of_covariates, of_directions = values_of
        logits += self._level_effects.of(offsets[:, :, None])[:, :, 0]
        start = 0
        for values, scale in self._covariates:
            end = start + values.shape[1]
            logits += values @ (scale * of_covariates[start:end]).astype(np.float32)
            start = end
        for (values, scale), coefficient in zip(self._directions, of_directions, strict=True):
            logits[:, : values.shape[1]] += np.float32(scale * coefficient) * np.asarray(values)


def _scaled(term: Term) -> tuple[np.ndarray | WordVectors, float]:
    assert term.covariate is not None
    return term.covariate, float(np.sqrt(term.variance))


def _of_levels(term: Term) -> np.ndarray:
    assert term.level is not None
    return np.broadcast_to(term.variance, term.level.max() + 1)


def _averaged(averages: sparse.csr_matrix, values: np.ndarray | WordVectors) -> np.ndarray:
    return values.averaged(averages) if isinstance(values, WordVectors) else averages @ values
