"""Maximum-likelihood shares, given how likely each post is under each class."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.errors import require_range
from sqdl.evaluation.samples import Samples, block_cells
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.recalibration import Recalibration
from sqdl.quantifiers.simplex import LIKELIHOOD, TINY, match

_RARE_CLASS = 5
_TOLERATED_BIAS = 0.05


def most_likely(likelihoods: Tensor, samples: Samples, start: Tensor, prior: float = 0) -> Tensor:
    """`prior` adds that many imagined, certain posts of every class to each sample."""
    likelihoods, classes = likelihoods.t().double().contiguous() + TINY, start.shape[0]
    shares = likelihoods.new_empty(len(samples), classes)
    for which, posts, weights in samples.blocks(2 * classes):
        profiles = likelihoods.gather(1, posts.view(1, -1).expand(classes, -1))
        profiles = profiles.view(classes, *posts.shape)
        if prior:
            certain = (torch.eye(classes).to(profiles) + TINY)[:, None].expand(-1, len(which), -1)
            imagined = (prior / samples.sizes[which, None]).expand(-1, classes)
            profiles, weights = torch.cat([profiles, certain], 2), torch.cat([weights, imagined], 1)
        shares.index_copy_(0, which, match(profiles, weights, LIKELIHOOD, start))
    return shares


@dataclass
class EMQ(Quantifier, id="emq"):
    """The shares that the EM of Saerens et al. (2002) converges to, found by Newton's method.

    `recalibrate` first corrects the probabilities on held-out posts. By default that happens only
    if the classifier's mean answer is far from the training shares.
    """

    recalibrate: bool | None = None

    recalibration_: Recalibration | None = saved()
    prior_: Tensor = saved()

    def fit(self, heldout: Heldout) -> None:
        self.recalibration_, self.prior_ = None, heldout.training_shares
        # EM takes the classifier's prior to be the training shares, which class weights undo.
        bias = (heldout.probabilities.mean(0) - self.prior_.to(heldout.probabilities)).abs().max()
        if self.recalibrate or (self.recalibrate is None and bias > _TOLERATED_BIAS):
            self.recalibration_ = heldout.recalibration
            self.prior_ = self.recalibration_(heldout.probabilities).mean(0)

    def describe(self, posts: Classified) -> Tensor:
        recalibrate = self.recalibration_ or Tensor.double
        probabilities = recalibrate(posts.probabilities)
        return probabilities / self.prior_.to(probabilities)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        return most_likely(evidence.described, samples, self.prior_)


@dataclass
class KDEy(Quantifier, id="kdey"):
    """Likelihoods from a Gaussian kernel density of each class (Moreo et al. 2025).

    `bandwidth` is the kernels' standard deviation, in units of probability.
    """

    bandwidth: float = 0.1

    start_: Tensor = saved()
    kernels_: list[Tensor] = saved()

    def __post_init__(self) -> None:
        require_range("quantifier.bandwidth", self.bandwidth, 1e-3)

    def fit(self, heldout: Heldout) -> None:
        self.start_ = heldout.shares()
        self.kernels_ = class_points(heldout)

    def describe(self, posts: Classified) -> Tensor:
        points = posts.probabilities.float()
        logs = [relative_log_density(points, k.to(points), self.bandwidth) for k in self.kernels_]
        return normalised(torch.stack(logs, dim=1).softmax(1))

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        return most_likely(evidence.described, samples, self.start_)


def class_points(heldout: Heldout) -> list[Tensor]:
    """Return the probabilities of each class's held-out posts."""
    points = []
    for label, corner in enumerate(torch.eye(heldout.classes).to(heldout.probabilities)):
        own = heldout.probabilities[heldout.labels == label]
        # A few stray points would claim the other classes' posts around them.
        points.append((corner[None] if len(own) < _RARE_CLASS else own).float())
    return points


def relative_log_density(points: Tensor, kernels: Tensor, bandwidth: float) -> Tensor:
    """Return the log of the mean Gaussian kernel at each point x, plus |x|² / (2 bandwidth²).

    That term is the same for all classes, so most methods need not compute it.
    """
    scaled = kernels.T / bandwidth**2
    offset = -(kernels.T * scaled).sum(0) / 2
    blocks = points.split(max(1, block_cells(points) // len(kernels)))
    logs = torch.cat([torch.addmm(offset, block, scaled).logsumexp(1) for block in blocks])
    return logs.double() - torch.tensor(len(kernels)).log()
