"""Score each feature by how much it says about the label. Higher is better."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sqdl.features.base import Matrix, dense

_BINS = 10
_RELIEF_SAMPLES = 300
_RELIEF_NEIGHBOURS = 10
_RELIEF_CANDIDATES = 20_000


def information_gain(vectors: Matrix, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """In bits."""
    return _gain(_contingency(vectors, labels))


def gain_ratio(vectors: Matrix, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    counts = _contingency(vectors, labels)
    return _gain(counts) / _entropy(counts.sum(axis=2)).clip(min=1e-12)


def chi2(vectors: Matrix, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """The test needs amounts, so a column with negative values is first moved to start at zero."""
    from sklearn import feature_selection

    lowest = sparse.csr_matrix(dense(vectors.min(axis=0)).reshape(1, -1).clip(max=0))
    amounts = sparse.csr_matrix(vectors) - sparse.csr_matrix(np.ones((len(labels), 1))) @ lowest
    return np.nan_to_num(feature_selection.chi2(amounts, labels)[0])


def relieff(vectors: Matrix, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """Kononenko 1994: differ from the nearest posts of other classes, not of one's own."""
    from sklearn.metrics.pairwise import manhattan_distances

    order = np.random.default_rng(seed).permutation(len(labels))[:_RELIEF_CANDIDATES]
    span = dense(vectors.max(axis=0) - vectors.min(axis=0)).ravel()
    scaled = vectors[order] @ sparse.diags(1 / np.where(span > 0, span, 1))
    labels, probes = labels[order], np.arange(min(len(order), _RELIEF_SAMPLES))
    distances = manhattan_distances(scaled[probes], scaled)
    distances[probes, probes] = np.inf
    priors = np.bincount(labels) / len(labels)
    scores = np.zeros(vectors.shape[1])
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        nearest = members[np.argsort(distances[:, members], kind="stable")[:, :_RELIEF_NEIGHBOURS]]
        usable = nearest != probes[:, None]
        weights = np.where(
            labels[probes] == label, -1, priors[label] / (1 - priors[labels[probes]])
        )
        weights = weights / usable.sum(axis=1).clip(min=1)
        for neighbours in nearest.T:
            scores += abs(scaled[probes] - scaled[neighbours]).T @ weights
    return scores / len(probes)


RANKERS: dict[str, Callable[[Matrix, np.ndarray, int], np.ndarray]] = {
    ranker.__name__: ranker for ranker in (information_gain, gain_ratio, relieff, chi2)
}


def _contingency(vectors: Matrix, labels: np.ndarray) -> np.ndarray:
    """Posts per feature, bin and class. Sparse columns split at zero, dense ones at deciles."""
    members = np.eye(labels.max() + 1)[labels]
    if sparse.issparse(vectors):
        present = (vectors > 0).T @ members
        return np.stack([members.sum(axis=0) - present, present], axis=1)
    counts = np.zeros((vectors.shape[1], _BINS, members.shape[1]))
    for feature, column in enumerate(vectors.T):
        edges = np.unique(column)[:-1]
        if len(edges) >= _BINS:
            edges = np.quantile(column, np.arange(1, _BINS) / _BINS)
        np.add.at(counts[feature], (np.searchsorted(edges, column), labels), 1)
    return counts


def _entropy(counts: np.ndarray) -> np.ndarray:
    from scipy.special import entr  # slow to import, and opening a model has no use for it

    return entr(counts / counts.sum(axis=-1, keepdims=True).clip(min=1)).sum(axis=-1) / np.log(2)


def _gain(counts: np.ndarray) -> np.ndarray:
    bin_shares = counts.sum(axis=2) / counts[0].sum()
    return (_entropy(counts.sum(axis=1)) - (bin_shares * _entropy(counts)).sum(axis=1)).clip(min=0)
