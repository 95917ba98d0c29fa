"""Bayesian multinomial logistic regression on a sparse design, by Laplace's approximation."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_MAX_STEPS = 50
_CLOSE_ENOUGH = 1e-3  # of the log posterior


def softmax(logits: np.ndarray, axis: int = 1) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)


class Regression(NamedTuple):
    """Post i's logit for class k is `base[i, k] + design[i * classes + k] @ unknowns`.

    Unknowns that few posts touch must come first, which keeps the factorisation sparse.
    """

    design: sparse.csr_matrix
    base: np.ndarray
    answers: np.ndarray  # each post's label as a row of class shares, times the post's weight

    def fit(self, variances: np.ndarray, start: np.ndarray) -> "Laplace":
        """Newton's method, for independent normal priors with these `variances`."""
        weights = self.answers.sum(1, keepdims=True)
        mode, (value, fitted) = start, self._log_posterior(start, variances)
        for _ in range(_MAX_STEPS):
            gradient = self.design.T @ (self.answers - weights * fitted).ravel() - mode / variances
            root = self._information_root(fitted, weights)
            precision = _factorise(root.T @ root + sparse.diags(1 / variances))
            step = precision.solve(gradient)
            if step @ gradient < _CLOSE_ENOUGH:
                break
            # A full step oscillates when the model is far off.
            while (tried := self._log_posterior(mode + step, variances))[0] < value:
                step /= 2
            mode, (value, fitted) = mode + step, tried
        evidence = value - np.log(precision.U.diagonal()).sum() / 2 - np.log(variances).sum() / 2
        return Laplace(mode, evidence, precision, root, variances)

    def _log_posterior(self, at: np.ndarray, variances: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = softmax(self.base + (self.design @ at).reshape(self.base.shape))
        return (self.answers * np.log(fitted + 1e-300)).sum() - at**2 @ (0.5 / variances), fitted

    def _information_root(self, fitted: np.ndarray, weights: np.ndarray) -> sparse.csr_matrix:
        """R such that R'R is the labels' Fisher information."""
        posts, classes = fitted.shape
        blocks = np.sqrt(weights * fitted)[:, :, None] * (np.eye(classes) - fitted[:, None])
        diagonal = sparse.bsr_matrix((blocks, np.arange(posts), np.arange(posts + 1)))
        return diagonal.tocsr() @ self.design


class Laplace(NamedTuple):
    mode: np.ndarray
    evidence: float  # the logarithm of the labels' probability under this prior
    precision: Any
    information_root: sparse.csr_matrix
    variances: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """As [unknowns, count]. Noise whose covariance is the precision needs only one solve."""
        root = self.information_root
        noise = rng.standard_normal((root.shape[1], count)) / np.sqrt(self.variances)[:, None]
        noise += root.T @ rng.standard_normal((root.shape[0], count))
        return self.mode[:, None] + self.precision.solve(noise)


def _factorise(precision: Any) -> Any:
    from scipy.sparse.linalg import splu  # slow to import, and only labels need it

    return splu(precision.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
