"""The default quantifier, which stays right when a group has a subject of its own."""

from dataclasses import dataclass

from torch import Tensor

from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import rehearsal
from sqdl.quantifiers.base import Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.likelihood import most_likely
from sqdl.quantifiers.logistic import Recalibration, centred_logs
from sqdl.quantifiers.reweighting import moments
from sqdl.quantifiers.wording import Novelty

_TONE_SHRINKAGE = 3  # a group's tone counts half at this many posts
_IMAGINED_POSTS = 0.5  # per class


@dataclass
class GroupCalibrated(Quantifier):
    """Blends two estimates by how new a sample's words are.

    With familiar words only the shares changed, and maximum likelihood is right. With a new
    subject part of the group's tone is the classifier's error, and held-out groups show how much.
    """

    def fit(self, heldout: Heldout) -> None:
        self.novelty_ = Novelty().fit(heldout)
        self.by_post_ = Recalibration.of(heldout.probabilities, heldout.labels)
        calibrated = self.by_post_(heldout.probabilities)
        self.prior_ = calibrated.mean(0)
        samples = rehearsal.topics(heldout).samples
        tone = self._tone(calibrated, samples)[samples.owner]
        scores = centred_logs(heldout.probabilities)[samples.posts]
        self.by_group_ = Recalibration().fit([scores, tone], heldout.labels[samples.posts], [20, 1])

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        probabilities = evidence.probabilities
        calibrated = self.by_post_(probabilities)
        prior = self.prior_.to(calibrated)

        shifted = most_likely(calibrated / prior, samples, prior, _IMAGINED_POSTS)
        familiar, _ = moments(calibrated, samples, shifted / prior)

        scores = self.by_group_.logits(centred_logs(probabilities)).softmax(1)
        push = self.by_group_.logits(self._tone(calibrated, samples), position=1).softmax(1)
        new, _ = moments(scores, samples, push)
        weight = self.novelty_.new_subject(samples.mean(evidence.sketch), samples.sizes)
        return normalised(familiar.lerp(new, weight))

    def _tone(self, calibrated: Tensor, samples: Samples) -> Tensor:
        sizes = samples.sizes[:, None]
        tone = samples.mean(calibrated) - self.prior_.to(calibrated)
        return tone * sizes / (sizes + _TONE_SHRINKAGE)
