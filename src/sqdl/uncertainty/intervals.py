"""Split-conformal intervals from a quantifier's errors on held-out samples.

Errors are measured between the angles arcsin(sqrt(share)), which makes an interval near 0 or 1
reach further towards the middle, as real errors do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from sqdl.components import Component

_QUANTILES = 400
_TELLING_SIZE = 20


class Doubt(NamedTuple):
    """What shows, without labels, how wrong estimates may be. All are [samples, classes]."""

    shares: Tensor
    unsure: Tensor  # the part of the variance of labels that the classifier does not explain
    inverse_size: Tensor

    def terms(self) -> Tensor:
        """Sources of variance: the first three shrink with the sample, the others do not."""
        spread = self.shares * (1 - self.shares)
        offset = self.offset_variance()
        chance = [self.inverse_size * factor for factor in (1, self.unsure, spread)]
        return torch.stack([*chance, self.unsure, offset, offset * spread], dim=-1)

    def offset_variance(self) -> Tensor:
        """The variance of the angle when all posts' log-odds are off by a standard normal."""
        return (
            self.unsure.square()
            * self.shares.clamp(0.02, 0.98)
            * (1 - self.shares.clamp(0.02, 0.98))
            / 4
        )


def angle(shares: Tensor) -> Tensor:
    return shares.clamp(0, 1).sqrt().asin()


@dataclass
class ErrorModel(Component, id="error_model"):
    def fit(self, true: Tensor, sizes: Tensor, doubt: Doubt, independent: int) -> "ErrorModel":
        """`independent` counts the unrelated groups behind the samples."""
        squares, terms = (angle(true) - angle(doubt.shares)).square(), doubt.terms()
        pooled = _variance_weights(squares.reshape(-1, 1), terms.reshape(-1, 1, terms.shape[-1]))
        self.weights_ = (pooled + 3 * _variance_weights(squares, terms)) / 4
        # Bounds are rounded to whole posts, so reaching within half a post of the truth is enough.
        slack = 0.5 / sizes[:, None]
        missed = angle(doubt.shares.clamp(true - slack, true + slack)) - angle(doubt.shares)
        # That makes tiny samples easy, so they must not set the bar for the others.
        telling = sizes >= min(_TELLING_SIZE, int(sizes.median()))
        scores = (missed.abs() / self._variance(doubt).sqrt())[telling]
        self.quantiles_ = scores.quantile(torch.linspace(0, 1, _QUANTILES + 1).to(scores), dim=0)
        self.independent_ = independent
        return self

    def reach(self, doubt: Doubt, level: float) -> Tensor:
        """Half the width of the interval, as an angle."""
        level = min(level * (1 + 1 / self.independent_), (1 + level) / 2)
        return (
            self.quantiles_[round(level * _QUANTILES)].to(doubt.shares)
            * self._variance(doubt).sqrt()
        )

    def _variance(self, doubt: Doubt) -> Tensor:
        return (doubt.terms() * self.weights_.to(doubt.shares)).sum(-1) + 1e-12


def _variance_weights(squares: Tensor, terms: Tensor) -> Tensor:
    """Non-negative weights of greatest Gaussian likelihood, by multiplicative updates."""
    terms, squares = terms.transpose(0, 1), squares.T[:, :, None]
    weights = squares.mean(1, keepdim=True) / terms.mean(1, keepdim=True).mT.clamp(min=1e-9)
    for _ in range(40):
        precision = 1 / (terms @ weights + 1e-9)
        wanted, given = terms.mT @ (squares * precision**2), terms.mT @ precision
        weights = weights * wanted / given.clamp(min=1e-12)
    return weights[:, :, 0]


def on_grid(shares: Tensor, low: Tensor, high: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """A share of n posts is a multiple of 1/n. So are bounds, unless the estimate is beyond."""
    low, high = ((bound * sizes[:, None]).round() / sizes[:, None] for bound in (low, high))
    return low.clamp(0, 1).minimum(shares), high.clamp(0, 1).maximum(shares)
