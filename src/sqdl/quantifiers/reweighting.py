"""Multiply the class odds of all posts in a sample by the same factors."""

import torch
from torch import Tensor

from sqdl.evaluation.samples import Samples

_STEPS = 5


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


def factors_for(probabilities: Tensor, samples: Samples, shares: Tensor) -> Tensor:
    """Factors that bring each sample's mean probabilities to `shares`, but none to zero."""
    means = samples.mean(probabilities).clamp(min=1e-9)
    wanted = shares.maximum(means * (1 / (samples.sizes[:, None] + 1)).clamp(min=0.1))
    wanted /= wanted.sum(1, keepdim=True)
    factors = wanted / means
    for _ in range(_STEPS):
        means, variances = moments(probabilities, samples, factors)
        # The surer the posts, the further their odds must move.
        sureness = (means * (1 - means)).sum(1) / variances.sum(1).clamp(min=1e-12)
        factors *= (sureness[:, None] * (wanted / means.clamp(min=1e-12)).log()).clamp(-1, 1).exp()
    return factors
