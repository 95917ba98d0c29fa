"""The unknown corrections to a model's log-odds on one file, before any label is seen.

They start from anchors: offsets that bring each cell's probabilities to its quantifier's shares.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sqdl.hardware import own_threads
from sqdl.quantifiers.base import Quantifier, normalised
from sqdl.quantifiers.recalibration import centred_logs
from sqdl.quantifiers.reweighting import factors_for
from sqdl.quantifiers.sketches import MeanSketch, Novelty
from sqdl.uncertainty.cells import Cells
from sqdl.uncertainty.error_model import ErrorModel
from sqdl.uncertainty.variances import sharpening

_BLOCK = 50_000
_MAX_MIXED_CLASSES = 7
_FLAGGED_LENGTH = 1.0  # in logarithms: nearly three times the training posts' length
_RELEVANCE_SPREAD = 3.0  # groups differ far more in how many of their posts are irrelevant


class Rows(NamedTuple):
    """Posts, or means of like posts, by all that their corrections depend on."""

    cells: np.ndarray
    logs: np.ndarray  # centred log-probabilities
    lengths: np.ndarray  # in logarithms, centred


class Term(NamedTuple):
    """Adds `values[i, k] * unknowns[columns[i, k]]` to the logits. Unknowns have variance 1."""

    values: np.ndarray
    columns: np.ndarray


class Prior:
    """Its unknowns are the file's own, then one for each class of every group, period and cell."""

    @own_threads()
    def __init__(self, model: ErrorModel, quantifier: Quantifier, cells: Cells, distinct: bool):
        """With `distinct`, a flood of copies does not set the tone for the other posts."""
        # First, while least is in memory.
        anchored = cells.units.samples if distinct else cells.samples
        shares = quantifier.aggregate(cells.scored.evidence, anchored)
        self.model, self.cells, self.units = model, cells, cells.units
        evidence, units = cells.scored.evidence, cells.units.samples
        self._posts, self._cell = units.posts.cpu().numpy(), units.owner.cpu().numpy()
        sizes = units.sizes.cpu().numpy()
        part = sizes / sizes.sum()
        words = MeanSketch(units.mean(evidence.sketch), 1 / units.sizes.double())
        whole = words.mean.new_tensor(part[None]) @ words.mean
        self.otherness = model.otherness(MeanSketch(whole, whole.new_tensor([1 / sizes.sum()])))
        self._lasting, self._passing = model.cell_variances(words, self.otherness)
        self._passing += (np.bincount(self._cell, cells.scored.doubts[self._posts]) / sizes) ** 2

        calibrated, logs = _calibrated(model, evidence.probabilities)
        medians = normalised(shares ** sharpening(shares.new_tensor(self._lasting[:, None])))
        anchors = factors_for(calibrated, anchored, medians).log().cpu().numpy()
        self.shares = shares.cpu().numpy()
        self._logs, self._mean_logs = logs.cpu().numpy(), units.mean(logs).cpu().numpy()
        anchors -= anchors.mean(1, keepdims=True)
        self._level = part @ (self._mean_logs + anchors)
        # In another corpus, cells' tones tell how they differ better than the quantifier does.
        means = units.mean(calibrated)
        tones = centred_logs(means) - centred_logs(means.new_tensor(part) @ means)
        self._tones = tones.cpu().numpy() * (sizes / (sizes + model.tone_posts))[:, None]
        self._own = (1 - self.otherness) * (anchors - part @ anchors)
        self._anchors = part @ anchors + self._own + self.otherness * model.tone_gain * self._tones

        self._lengths = np.log1p(cells.scored.lengths)
        lengths = np.bincount(self._cell, self._lengths[self._posts]) / sizes
        self._mean_length = part @ lengths
        self._longer = max(0.0, self._mean_length - model.length_)
        self.flagged = np.zeros(len(sizes), dtype=bool)
        if model.flags_ and isinstance(model.novelty_, Novelty):
            self.flagged = model.flags_(words, model.novelty_).cpu().numpy()
            self.flagged |= lengths - 1 / np.sqrt(sizes) > model.length_ + _FLAGGED_LENGTH

    def rows(self, units: np.ndarray) -> Rows:
        posts = self._posts[units]
        logs, lengths = (each[posts].astype(np.float32) for each in (self._logs, self._lengths))
        return Rows(self._cell[units], logs, lengths - self._mean_length)

    def logits(self, rows: Rows, irrelevant: float | None) -> np.ndarray:
        """With the share of `irrelevant` posts, those are one more class."""
        logits = rows.logs + self._anchors[rows.cells]
        if irrelevant is None:
            return logits
        odds = np.exp(logits).sum(1, keepdims=True) * irrelevant / (1 - irrelevant)
        return np.hstack([logits, np.log(odds)])

    def terms(self, rows: Rows, classes: int) -> tuple[list[Term], int, int]:
        """Also the number of unknowns that the whole file shares, and of all unknowns."""
        model, cell, terms, used = self.model, rows.cells, [], 0
        own = self.shares.shape[1]
        spread = np.where(np.arange(classes) < own, 1, _RELEVANCE_SPREAD)

        def add_slope(variance: float, values: np.ndarray) -> None:
            nonlocal used
            padded = np.pad(values, ((0, 0), (0, classes - own)))
            terms.append(Term(np.sqrt(variance) * padded, np.array([[used]])))
            used += 1

        def add_offsets(values: np.ndarray, level_of_cell: np.ndarray | None = None) -> None:
            nonlocal used
            level = np.zeros(1, int) if level_of_cell is None else level_of_cell[cell]
            columns = used + classes * level[:, None] + np.arange(classes)
            terms.append(Term(values[:, None] * spread, columns))
            used += classes * (1 if level_of_cell is None else level_of_cell.max() + 1)

        # Slopes are in less doubt where the words are those of training.
        doubt = 0.2 + 0.8 * self.otherness
        within = rows.logs - self._mean_logs[cell]
        offset = model.same_corpus + self.otherness * (model.corpora_ or model.other_corpus)
        add_offsets(np.sqrt([offset + model.longer * self._longer**2]))
        add_offsets(np.sqrt(doubt * model.length_slope) * rows.lengths)
        add_slope(doubt * model.slope, within)
        add_slope(doubt * model.tone_slope, self._tones[cell])
        add_slope(doubt * model.anchor_slope, self._own[cell])
        add_slope(self.otherness * model.level_slope * (1 + self._longer), self._level[None])
        around = rows.logs + self._anchors[cell] - self._level
        for source in range(own if own <= _MAX_MIXED_CLASSES else 0):
            add_offsets(np.sqrt(doubt * model.mixing) * around[:, source])
        shared, lasting, left = used, self._lasting[cell], 1.0
        for share, level_of_cell in self._factors():
            add_offsets(np.sqrt(share * lasting), level_of_cell)
            left -= share
        add_offsets(np.sqrt(left * lasting + self._passing[cell]), np.arange(len(self.shares)))
        return terms, shared, used

    def _factors(self) -> list[tuple[float, np.ndarray]]:
        """The share of a cell's lasting error that each of its groups and its period explain."""
        groups, periods = self.cells.groups, self.cells.periods
        groups = groups or [np.zeros(len(self.shares), dtype=int)]  # all on one subject
        factors = [(self.model.group_share / len(groups), group) for group in groups]
        return factors if periods is None else [(self.model.period_share, periods), *factors]


def _calibrated(model: ErrorModel, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Also their centred logarithms. In blocks and half precision, to bound memory."""
    calibrated = torch.empty_like(probabilities, dtype=torch.float64)
    logs = torch.empty_like(probabilities, dtype=torch.float16)
    for start in range(0, len(logs), _BLOCK):
        rows = slice(start, start + _BLOCK)
        calibrated[rows] = model.calibrate(probabilities[rows])
        logs[rows] = centred_logs(calibrated[rows])
    return calibrated, logs


def design(terms: list[Term], rows: int, classes: int) -> tuple[sparse.csr_matrix, np.ndarray]:
    """The terms as a matrix, and the unknown of each of its columns, the last unknown first."""
    values, columns = (
        np.stack([np.broadcast_to(part, (rows, classes)) for part in parts], axis=2).ravel()
        for parts in zip(*terms, strict=True)
    )
    present = np.zeros(columns.max() + 1, dtype=bool)
    present[columns] = True
    unknowns, place = np.flatnonzero(present)[::-1], present.sum() - present.cumsum()
    starts = np.arange(0, len(values) + 1, len(terms))
    return sparse.csr_matrix((values, place[columns], starts)), unknowns
