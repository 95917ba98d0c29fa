"""Match each sample's histogram to a mixture of the classes' histograms."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.errors import require_choice, require_range
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.simplex import HELLINGER, SQUARED, TOPSOE, Loss, match

DIVERGENCES = {"hellinger": HELLINGER, "topsoe": TOPSOE, "squared": SQUARED}
_POSTS_AT_ONCE = 4_096  # of each sample, to bound memory


def class_histograms(bins: Tensor, count: int, heldout: Heldout) -> Tensor:
    """From [posts, columns] of bin numbers below `count`, to [classes, columns * count]."""
    cells = bins.long() + count * torch.arange(bins.shape[1], device=bins.device)
    width = count * bins.shape[1]
    totals = torch.bincount(
        (cells + width * heldout.labels[:, None]).flatten(), minlength=width * heldout.classes
    )
    # A class with no held-out post matches nothing, and so gets no share.
    return totals.view(-1, width) / heldout.class_counts().clamp(min=1).double()[:, None]


def match_histograms(
    bins: Tensor, samples: Samples, profiles: Tensor, loss: Loss, start: Tensor
) -> Tensor:
    columns, width = bins.shape[1], profiles.shape[1]
    first_cell = torch.arange(0, width, width // columns, device=bins.device)
    shares = torch.empty(len(samples), len(start), dtype=torch.float64, device=bins.device)
    for which, posts, weights in samples.blocks(max(columns, width // int(samples.sizes.min()))):
        histograms = weights.new_zeros(len(which), width)
        for first in range(0, posts.shape[1], _POSTS_AT_ONCE):
            part, part_weights = (
                each[:, first : first + _POSTS_AT_ONCE] for each in (posts, weights)
            )
            spread = part_weights[:, :, None].expand(-1, -1, columns).flatten(1)
            histograms.scatter_add_(1, (bins[part] + first_cell).flatten(1), spread)
        shares.index_copy_(0, which, match(profiles, histograms, loss, start))
    return shares


@dataclass
class DyS(Quantifier, id="dys"):
    """Matches histograms of the probabilities (Maletzke et al. 2019).

    `bins` is the number of bins, or several numbers to take the median over. `divergence` is
    hellinger, topsoe or squared.
    """

    bins: list[int] = field(default_factory=lambda: [8])
    divergence: str = "hellinger"

    profiles_: list[Tensor] = saved()
    start_: Tensor = saved()

    def __post_init__(self) -> None:
        require_choice("quantifier.divergence", self.divergence, DIVERGENCES)
        self.bins = np.atleast_1d(self.bins).tolist()
        for count in self.bins:
            require_range("quantifier.bins", count, 2, 1000)

    def fit(self, heldout: Heldout) -> None:
        scores = self.describe(heldout)
        self.profiles_ = [class_histograms(_binned(scores, n), n, heldout) for n in self.bins]
        self.start_ = heldout.shares()

    def describe(self, posts: Classified) -> Tensor:
        # With two classes, one column mirrors the other.
        return (
            posts.probabilities[:, 1:] if posts.probabilities.shape[1] == 2 else posts.probabilities
        )

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        loss = DIVERGENCES[self.divergence]
        estimates = [
            match_histograms(
                _binned(evidence.described, count), samples, profiles, loss, self.start_
            )
            for count, profiles in zip(self.bins, self.profiles_, strict=True)
        ]
        if len(estimates) == 1:
            return estimates[0]
        # The classes' medians can all be zero.
        return normalised(torch.stack(estimates).median(0).values + 1e-12)


@dataclass
class HDy(DyS, id="hdy"):
    """DyS with the Hellinger distance and 10 to 110 `bins` (González-Castro et al. 2013)."""

    bins: list[int] = field(default_factory=lambda: list(range(10, 111, 10)))


def _binned(scores: Tensor, count: int) -> Tensor:
    return (scores.double() * count).long().clamp(max=count - 1)
