"""Sharpen shares with labels that the user gave to a few posts of each sample.

Labelled posts count as labelled. They also show how far the classifier's log-odds are off in that
sample, by an offset per class and a common slope, which corrects the other posts.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sqdl.evaluation.samples import Samples

UNLABELLED = -1
_STEPS = 25


def sharpen(
    probabilities: Tensor,
    factors: Tensor,
    samples: Samples,
    labels: Tensor,
    offset_variance: Tensor,
    slope_variance: float,
) -> tuple[Tensor, Tensor]:
    """Shares and their standard deviations, from probabilities reweighted by `factors`."""
    count, classes = factors.shape
    given = labels[samples.posts] != UNLABELLED
    owner, posts = samples.owner[given], samples.posts[given]
    answers = one_hot(labels[posts], classes).to(factors)
    logs = _centred((probabilities[posts] * factors[owner]).log())
    slope = torch.full_like(offset_variance, slope_variance)
    prior = torch.diag_embed(1 / torch.cat([offset_variance.expand(-1, classes), slope], dim=1))

    correction = factors.new_zeros(count, classes + 1)
    for _ in range(_STEPS):
        fitted, design, response = _linearise(logs, correction[owner])
        precision = prior.index_add(0, owner, design.mT @ response)
        gradient = -prior @ correction[:, :, None]
        gradient.index_add_(0, owner, design.mT @ (answers - fitted)[:, :, None])
        step = torch.linalg.solve(precision, gradient)[:, :, 0]
        correction += step / step.abs().amax(1, keepdim=True).clamp(min=1)

    totals = factors.new_zeros(count, classes).index_add_(0, owner, answers)
    variances, responses = torch.zeros_like(totals), factors.new_zeros(count, classes, classes + 1)
    for entries in (~given).nonzero().flatten().split(max(1, (1 << 20) // classes**2)):
        owner, posts = samples.owner[entries], samples.posts[entries]
        logs = _centred((probabilities[posts] * factors[owner]).log())
        fitted, _, response = _linearise(logs, correction[owner])
        totals.index_add_(0, owner, fitted)
        variances.index_add_(0, owner, fitted * (1 - fitted))
        responses.index_add_(0, owner, response)
    variances += (responses @ precision.inverse() * responses).sum(2)
    return totals / samples.sizes[:, None], variances.sqrt() / samples.sizes[:, None]


def _centred(logs: Tensor) -> Tensor:
    logs = logs.clamp(min=-30)
    return logs - logs.mean(1, keepdim=True)


def _linearise(logs: Tensor, correction: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Corrected probabilities, and the derivatives of logits and of them by the correction."""
    identity = torch.eye(logs.shape[1]).to(logs).expand(len(logs), -1, -1)
    design = torch.cat([identity, logs[:, :, None]], dim=2)
    fitted = (logs + (design @ correction[:, :, None])[:, :, 0]).softmax(1)
    return fitted, design, fitted[:, :, None] * (design - fitted[:, None] @ design)
