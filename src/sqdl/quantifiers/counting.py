"""Count the classifier's answers, as they are or corrected for its known mistakes."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier
from sqdl.quantifiers.simplex import SQUARED, match


@dataclass
class Count(Quantifier):
    """CC counts predicted labels; PCC, with `soft`, averages probabilities."""

    soft: bool = False

    def describe(self, posts: Classified) -> Tensor:
        if self.soft:
            return posts.probabilities
        return one_hot(posts.probabilities.argmax(1), posts.probabilities.shape[1]).float()


@dataclass
class AdjustedCount(Count):
    """ACC and PACC (Forman 2005; Bella et al. 2010). SMM is the same least-squares problem."""

    def fit(self, heldout: Heldout) -> None:
        self.rates_ = heldout.class_means(self.describe(heldout), torch.eye(heldout.classes))
        self.start_ = heldout.shares()

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        return match(self.rates_, samples.mean(evidence.described), SQUARED, self.start_)
