"""The default quantifier, which stays right when a group has a subject of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import validation
from sqdl.quantifiers.base import Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.methods.likelihood import most_likely
from sqdl.quantifiers.recalibration import Recalibration, centred_logs
from sqdl.quantifiers.reweighting import moments
from sqdl.quantifiers.sketches import MeanSketch, Novelty, Wordless
from sqdl.quantifiers.skill import reliability

_MAX_NEIGHBOURS = 1_000


@dataclass
class GroupCalibrated(Quantifier, id="group_calibrated"):
    """Blends two estimates by how new a sample's words are.

    With familiar words only the shares changed, and maximum likelihood is right. With a new
    subject part of the group's tone is the classifier's error, and held-out groups show how much.
    Both amplify the classifier's answers, so for one that knows little they give way to its plain
    mean, which is close to the training shares.
    """

    novelty_: Novelty | Wordless = saved()
    by_post_: Recalibration = saved()
    by_group_: Recalibration = saved()
    prior_: Tensor = saved()
    usual_votes_: Tensor = saved()
    reliability_: float = saved()
    tone_shrinkage: float = saved(3.0)  # a group's tone counts half at this many posts
    imagined_posts: float = saved(0.5)  # of each class, added to every sample

    def fit(self, heldout: Heldout) -> None:
        self.novelty_, self.by_post_ = heldout.novelty, heldout.recalibration
        self.reliability_ = reliability(heldout)
        calibrated = self.by_post_(heldout.probabilities)
        self.prior_, self.usual_votes_ = calibrated.mean(0), _votes(calibrated).mean(0)
        samples = validation.topic_samples(heldout).samples
        weights = _rarity(samples.shares(heldout.labels, heldout.classes), samples.sizes)
        self.by_group_ = Recalibration().fit(
            [
                centred_logs(heldout.probabilities)[samples.posts],
                self._tone(calibrated, samples)[samples.owner],
            ],
            heldout.labels[samples.posts],
            penalties=[20, 1],
            post_weights=weights[samples.owner],
        )

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        weight = self.novelty_.new_subject(MeanSketch.of(evidence.sketch, samples))
        calibrated = self.by_post_(evidence.probabilities)
        prior = self.prior_.to(calibrated)
        shifted = most_likely(calibrated / prior, samples, prior, self.imagined_posts)
        familiar, _ = moments(calibrated, samples, shifted / prior)
        push = self.by_group_.logits(self._tone(calibrated, samples), position=1).softmax(1)
        plain = samples.mean(calibrated)
        del calibrated  # one table of all posts at a time

        scores = self.by_group_.logits(centred_logs(evidence.probabilities)).softmax(1)
        new, _ = moments(scores, samples, push)
        return normalised(plain.lerp(familiar.lerp(new, weight), self.reliability_))

    def _tone(self, calibrated: Tensor, samples: Samples) -> Tensor:
        sizes = samples.sizes[:, None]
        tone = samples.mean(_votes(calibrated)) - self.usual_votes_.to(calibrated)
        return tone * sizes / (sizes + self.tone_shrinkage)


def _votes(probabilities: Tensor) -> Tensor:
    """Halfway between probabilities and hard labels, which predicts a group's shares best."""
    return normalised(probabilities.square())


def _rarity(shares: Tensor, sizes: Tensor) -> Tensor:
    """Weights that favour unusual shares: the next topic need not be like most before it."""
    step = -(-len(shares) // _MAX_NEIGHBOURS)
    others, weights = shares[::step], sizes[::step] / sizes[::step].sum().double()
    spread = weights @ (others - weights @ others).square().sum(1) + 1e-6
    density = (-2 * torch.cdist(shares, others).square() / spread).exp() @ weights
    rarity = (density + 0.01).rsqrt()
    return rarity * sizes.sum() / (rarity * sizes).sum()
