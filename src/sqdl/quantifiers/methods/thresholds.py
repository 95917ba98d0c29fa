"""Adjusted counts at other decision thresholds than one half (Forman 2006, 2008).

At a threshold with true and false positive rates tpr and fpr, a class's share is

    (fraction of posts at or above the threshold - fpr) / (tpr - fpr)

The methods differ in the thresholds that they choose. They are binary, so with more classes each
is set against the rest, and the shares are scaled to sum to 1.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.simplex import TINY

_MS2_LEAST_GAP = 0.25


@dataclass
class MS(Quantifier, id="ms"):
    """Median sweep: the median of the adjusted counts at all thresholds."""

    # For each class, or for the second of two: rows of ascending thresholds, tpr and fpr.
    rates_: list[Tensor] = saved()
    start_: Tensor = saved()

    def choose(self, tpr: Tensor, fpr: Tensor) -> Tensor:
        """Return the positions of the thresholds to use, in ascending order."""
        return torch.arange(len(tpr), device=tpr.device)

    def fit(self, heldout: Heldout) -> None:
        self.start_, self.rates_ = heldout.shares(), []
        for label in _counted_classes(heldout.classes):
            rates = _rates(heldout.probabilities[:, label].double(), heldout.labels == label)
            self.rates_.append(rates[:, self.choose(*rates[1:])] if rates.numel() else rates)

    def describe(self, posts: Classified) -> Tensor:
        """Return how many of each class's thresholds a post reaches."""
        scores = posts.probabilities.T.double().contiguous()
        reached = [
            torch.searchsorted(rates[0].to(scores), scores[label], right=True, out_int32=True)
            for label, rates in zip(_counted_classes(len(scores)), self.rates_, strict=True)
        ]
        return torch.stack(reached, dim=1)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        # A class that no threshold tells from the rest keeps its held-out share.
        shares = self.start_.to(evidence.described.device).repeat(len(samples), 1)
        labels = _counted_classes(len(self.start_))
        for label, reached, rates in zip(labels, evidence.described.T, self.rates_, strict=True):
            if rates.numel():
                shares[:, label] = _median_adjusted_count(reached, samples, rates.to(shares))
        if len(labels) == 1:
            shares[:, 0] = 1 - shares[:, 1]
        return normalised(shares + TINY)  # every class's count can be zero


@dataclass
class MS2(MS, id="ms2"):
    """Median sweep over the thresholds where tpr - fpr exceeds 0.25, or over all if none does."""

    def choose(self, tpr: Tensor, fpr: Tensor) -> Tensor:
        steady = (tpr - fpr > _MS2_LEAST_GAP).nonzero().flatten()
        return steady if len(steady) else super().choose(tpr, fpr)


@dataclass
class Max(MS, id="max"):
    """The adjusted count at the threshold where tpr - fpr is largest."""

    def choose(self, tpr: Tensor, fpr: Tensor) -> Tensor:
        return (tpr - fpr).argmax()[None]


@dataclass
class T50(MS, id="t50"):
    """The adjusted count at the threshold where tpr is one half."""

    def choose(self, tpr: Tensor, fpr: Tensor) -> Tensor:
        return _closest((tpr - 0.5).abs(), tpr - fpr)


@dataclass
class X(MS, id="x"):
    """The adjusted count at the threshold where fpr crosses 1 - tpr."""

    def choose(self, tpr: Tensor, fpr: Tensor) -> Tensor:
        return _closest((1 - tpr - fpr).abs(), tpr - fpr)


def _counted_classes(classes: int) -> range:
    """Of two classes, the first's share is what the second leaves."""
    return range(1 if classes == 2 else 0, classes)


def _closest(distance: Tensor, gap: Tensor) -> Tensor:
    """Return the position of the least distance. Ties go to the widest gap, the steadiest."""
    return gap.where(distance <= distance.min() + TINY, -torch.inf).argmax()[None]


def _rates(scores: Tensor, is_positive: Tensor) -> Tensor:
    """Return the rows of thresholds, tpr and fpr, for each score at which the two rates differ."""
    thresholds = scores.unique()
    tpr, fpr = (
        (len(own) - torch.searchsorted(own.sort().values, thresholds)).double() / len(own)
        for own in (scores[is_positive], scores[~is_positive])
    )
    # Where a side has no posts its rates are NaN, which fails this comparison too.
    return torch.stack([thresholds, tpr, fpr])[:, (tpr - fpr).abs() > TINY].contiguous()


def _median_adjusted_count(reached: Tensor, samples: Samples, rates: Tensor) -> Tensor:
    _, tpr, fpr = rates
    count, gap = len(tpr), tpr - fpr
    if count == 1:  # a plain mean needs no histogram
        return ((samples.mean(reached[:, None])[:, 0] - fpr) / gap).clamp(0, 1)
    medians = rates.new_empty(len(samples))
    for which, posts, weights in samples.blocks(1 + count // int(samples.sizes.min())):
        histograms = weights.new_zeros(len(which), count + 1)
        below = histograms.scatter_add_(1, reached[posts].long(), weights).cumsum_(1)[:, :-1]
        medians[which] = _median((1 - fpr - below).div_(gap))
    return medians.clamp(0, 1)


def _median(values: Tensor) -> Tensor:
    """Return each row's median. Torch's own is the lower of two middle values, not their mean."""
    count = values.shape[1]
    lower = values.median(1, keepdim=True).values
    if count % 2:
        return lower[:, 0]
    is_above = values > lower
    next_higher = values.where(is_above, torch.inf).amin(1)
    return (lower[:, 0] + next_higher.where(is_above.sum(1) == count // 2, lower[:, 0])) / 2
