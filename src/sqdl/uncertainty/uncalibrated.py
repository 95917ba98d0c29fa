"""Shares from a classifier of which no held-out errors are known."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Evidence, normalised
from sqdl.quantifiers.recalibration import Recalibration
from sqdl.uncertainty.audit import UNLABELLED, sharpen
from sqdl.uncertainty.estimator import Estimate, ShareEstimator, with_audit

MIN_LABELS = 5  # in a group, unless they are all its posts
_OFFSET_VARIANCE = 1.0
_SLOPE_VARIANCE = 0.15
_SOFTENING = 0.05  # ready classifiers are far too sure outside their own domain


@dataclass
class Uncalibrated(ShareEstimator):
    """Gives an interval only to a group with audited posts, and NaN to the others."""

    def estimate(
        self, evidence: Evidence, samples: Samples, level: float = 0.9, labels: Tensor | None = None
    ) -> Estimate:
        shares = self.quantifier.aggregate(evidence, samples)
        unknown = torch.full_like(shares, torch.nan)
        estimate = Estimate(shares, unknown, unknown, torch.zeros(len(samples), dtype=torch.bool))
        if labels is None:
            return estimate
        probabilities = normalised(evidence.probabilities.double() + _SOFTENING)
        given = labels != UNLABELLED
        if given.any():  # all groups' labels together show how far the classifier can be trusted
            probabilities = Recalibration.of(probabilities[given], labels[given])(probabilities)
        offset = torch.full_like(shares[:, :1], _OFFSET_VARIANCE)
        sharpened = sharpen(
            probabilities, torch.ones_like(shares), samples, labels, offset, _SLOPE_VARIANCE
        )
        audited = with_audit(estimate, *sharpened, samples, labels, level)
        count = (samples.mean(given[:, None]) * samples.sizes[:, None]).round()
        backed = count >= samples.sizes[:, None].clamp(max=MIN_LABELS)
        return audited._replace(
            low=audited.low.where(backed, unknown), high=audited.high.where(backed, unknown)
        )

    def worth_labelling(self, evidence: Evidence, samples: Samples) -> Tensor:
        """A random draw, since this classifier's own certainty is untested."""
        return torch.rand(len(samples.posts), generator=torch.Generator().manual_seed(0))
