"""Multiply the class odds of all posts in a sample by the same factors."""

import torch
from torch import Tensor

from sqdl.evaluation.samples import Samples


def moments(probabilities: Tensor, samples: Samples, factors: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's mean of p, and of p(1 - p), after reweighting."""
    means, variances = torch.empty_like(factors), torch.empty_like(factors)
    for which, posts, weights in samples.blocks(factors.shape[1]):
        block, own = probabilities[posts], factors[which]
        inverse = 1 / (own[:, None] @ block.mT).clamp(min=1e-150)
        weighted = weights[:, None] * inverse
        means[which] = (weighted @ block)[:, 0] * own
        squares = ((weighted * inverse) @ block.square_())[:, 0] * own.square()
        variances[which] = (means[which] - squares).clamp(min=0)
    return means, variances
