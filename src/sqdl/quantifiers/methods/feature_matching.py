"""Quantifiers that match the features' own distribution, with no classifier."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.errors import require_range
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier
from sqdl.quantifiers.binning import Binning
from sqdl.quantifiers.methods.histograms import class_histograms, match_histograms
from sqdl.quantifiers.simplex import HELLINGER, SQUARED


@dataclass
class HDx(Quantifier, id="hdx"):
    """The Hellinger distance between histograms of each feature (González-Castro et al. 2013).

    It takes the `columns` features of highest information gain, each cut into `bins`.
    """

    columns: int = 100
    bins: int = 6

    binning_: Binning = saved()
    profiles_: Tensor = saved()
    start_: Tensor = saved()

    needs_vectors = True

    def fit(self, heldout: Heldout) -> None:
        self.binning_ = Binning(self.columns, self.bins).fit(heldout)
        self.profiles_ = class_histograms(self.describe(heldout), self.bins, heldout)
        self.start_ = heldout.shares()

    def describe(self, posts: Classified) -> Tensor:
        return self.binning_(posts)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        return match_histograms(evidence.described, samples, self.profiles_, HELLINGER, self.start_)


@dataclass
class ReadMe(Quantifier, id="readme"):
    """Hopkins and King (2010): solve P(S) = P(S | class) p for random subsets of words; average.

    Each of the `subsets` has `subset_size` of the `columns` features of highest information gain.
    """

    subsets: int = 50
    subset_size: int = 8
    columns: int = 60

    binning_: Binning = saved()
    subsets_: Tensor = saved()
    profiles_: list[Tensor] = saved()
    start_: Tensor = saved()

    needs_vectors = True

    def __post_init__(self) -> None:
        require_range("quantifier.subsets", self.subsets, 1, 1_000)
        require_range("quantifier.subset_size", self.subset_size, 1, 8)  # a pattern is one byte

    def fit(self, heldout: Heldout) -> None:
        self.binning_ = Binning(self.columns, 2).fit(heldout)
        generator = torch.Generator().manual_seed(heldout.seed)
        shuffles = torch.rand(self.subsets, len(self.binning_.chosen_), generator=generator)
        self.subsets_ = shuffles.argsort(1)[:, : self.subset_size].contiguous()
        patterns, count = self.describe(heldout), 2 ** self.subsets_.shape[1]
        self.profiles_ = [class_histograms(one, count, heldout) for one in patterns.split(1, dim=1)]
        self.start_ = heldout.shares()

    def describe(self, posts: Classified) -> Tensor:
        present = self.binning_(posts)
        patterns = present.new_zeros(len(present), self.subsets)
        for bit, columns in enumerate(self.subsets_.T):
            patterns |= present[:, columns] << bit
        return patterns

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        estimates = (
            match_histograms(patterns.contiguous(), samples, profiles, SQUARED, self.start_)
            for patterns, profiles in zip(
                evidence.described.split(1, 1), self.profiles_, strict=True
            )
        )
        return sum(estimates, torch.tensor(0.0)) / self.subsets
