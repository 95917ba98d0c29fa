"""Any quantifier, together with what its held-out errors say about intervals and flags."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sqdl.components import Component
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import validation
from sqdl.quantifiers.base import Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.reweighting import factors_for, moments
from sqdl.quantifiers.sketches import MeanSketch, Strangeness
from sqdl.uncertainty.audit import UNLABELLED, sharpen
from sqdl.uncertainty.intervals import Doubt, ErrorModel, angle, on_grid

_SHIFT_SAMPLES = 150  # per part
_PARTS_PER_GROUP = 2
# The classifier has seen the subject of a stand-in, so its errors there are too small. This is the
# standard deviation of the log-odds that a really new subject adds.
_UNSEEN_SUBJECT_OFFSET = 0.8
_AUDIT_MIN_OFFSET_VARIANCE = 0.1
_AUDIT_SLOPE_VARIANCE = 0.15
_AUDIT_STEPS = 20


class Estimate(NamedTuple):
    shares: Tensor
    low: Tensor
    high: Tensor
    flagged: Tensor


@dataclass
class ShareEstimator(Component, id="share_estimator"):
    quantifier: Quantifier

    def fit(self, heldout: Heldout, parts: list[tuple[Quantifier, Heldout]]) -> "ShareEstimator":
        """`parts` come from `validation.cross_fit`."""
        self.quantifier.fit(heldout)
        self.recalibration_ = heldout.recalibration
        self.novelty_ = heldout.novelty
        topics = validation.topic_samples(heldout)
        self.strangeness_ = Strangeness().fit(heldout.sketch, topics.samples, self.novelty_)
        self.stand_in_share_ = topics.stand_in_share
        self.heldout_posts_ = len(heldout.labels)

        wanted = validation.WANTED_GROUPS // validation.PARTS
        shifted: list[list[Tensor]] = []
        new: list[list[Tensor]] = []
        for fitted, part in parts:
            evidence, calibrated = fitted.evidence(part), self.recalibration_(part.probabilities)
            for errors, samples in [
                (shifted, validation.shifted_samples(part, _SHIFT_SAMPLES)),
                (new, validation.topic_samples(part, _PARTS_PER_GROUP, wanted).samples),
            ]:
                shares, words = (
                    fitted.aggregate(evidence, samples),
                    MeanSketch.of(part.sketch, samples),
                )
                doubt = self._doubt(calibrated, samples, shares, words)
                errors.append([samples.shares(part.labels, part.classes), samples.sizes, *doubt])
        groups = max(validation.real_groups(heldout.groups), validation.WANTED_GROUPS)
        self.after_shift_ = _error_model(
            shifted, min(_SHIFT_SAMPLES, self.heldout_posts_ // 10 + 1)
        )
        self.on_new_subject_ = _error_model(new, groups)
        return self

    def estimate(
        self, evidence: Evidence, samples: Samples, level: float = 0.9, labels: Tensor | None = None
    ) -> Estimate:
        """`labels` has a class or UNLABELLED for every post."""
        shares = self.quantifier.aggregate(evidence, samples)
        words = MeanSketch.of(evidence.sketch, samples)
        calibrated = self.recalibration_(evidence.probabilities)
        doubt = self._doubt(calibrated, samples, shares, words)
        flagged, foreign = self.strangeness_.judge(words, self.novelty_)
        new = self.novelty_.new_subject(words)

        def reach_at(level: float) -> Tensor:
            unseen = (_normal_quantile(level) * _UNSEEN_SUBJECT_OFFSET) ** 2 * self.stand_in_share_
            on_new = (
                self.on_new_subject_.reach(doubt, level) ** 2 + unseen * doubt.offset_variance()
            )
            known = (self.after_shift_.reach(doubt, level) ** 2).lerp(on_new, new).sqrt()
            # Of posts in wholly unknown words nothing is known.
            return known + torch.pi / 2 * foreign[:, None] ** 2

        reach = reach_at(level)
        low, high = (
            (angle(shares) + side).clamp(0, torch.pi / 2).sin() ** 2 for side in (-reach, reach)
        )
        estimate = Estimate(shares, *on_grid(shares, low, high, samples.sizes), flagged)
        if labels is None:
            return estimate
        # The offset that, beside chance, would explain the interval. Two classes' offsets add up.
        variance = (
            reach_at(0.9) / _normal_quantile(0.9)
        ) ** 2 - doubt.unsure * doubt.inverse_size / 4
        offset = variance.sum(1, keepdim=True) / doubt.offset_variance().sum(1, keepdim=True) / 2
        offset = offset.nan_to_num(0).clamp(_AUDIT_MIN_OFFSET_VARIANCE, 9)
        factors = factors_for(calibrated, samples, shares, _AUDIT_STEPS)
        sharpened = sharpen(calibrated, factors, samples, labels, offset, _AUDIT_SLOPE_VARIANCE)
        return with_audit(estimate, *sharpened, samples, labels, level)

    def worth_labelling(self, evidence: Evidence, samples: Samples) -> Tensor:
        """For each entry of the samples, the variance of its label given its sample's shares."""
        calibrated = self.recalibration_(evidence.probabilities)
        shares = self.quantifier.aggregate(evidence, samples)
        factors = factors_for(calibrated, samples, shares, _AUDIT_STEPS)
        return 1 - normalised(calibrated[samples.posts] * factors[samples.owner]).square().sum(1)

    def _doubt(
        self, calibrated: Tensor, samples: Samples, shares: Tensor, words: MeanSketch
    ) -> Doubt:
        factors = factors_for(calibrated, samples, shares, steps=1)
        means, variances = moments(calibrated, samples, factors)
        unsure = (variances / (means * (1 - means)).clamp(min=1e-9)).clamp(0.01, 1)
        # What the quantifier learned is itself an estimate, from this many posts.
        inverse_size = words.chance[:, None] + 1 / self.heldout_posts_
        return Doubt(shares, unsure, inverse_size.expand_as(shares))


def with_audit(
    before: Estimate,
    shares: Tensor,
    deviation: Tensor,
    samples: Samples,
    labels: Tensor,
    level: float,
) -> Estimate:
    """Replace the estimates of the samples that have labels."""
    certain = samples.mean(one_hot(labels - UNLABELLED, shares.shape[1] + 1))
    open_share, least = certain[:, :1], certain[:, 1:]
    reach = _normal_quantile(level) * deviation
    low, high = (shares - reach).maximum(least), (shares + reach).minimum(least + open_share)
    after = (shares, *on_grid(shares, low, high, samples.sizes))
    audited = open_share < 1
    shares, low, high = (
        new.where(audited, old) for new, old in zip(after, before[:3], strict=True)
    )
    return Estimate(shares, low, high, before.flagged & (open_share[:, 0] > 0))


def _normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def _error_model(parts: list[list[Tensor]], independent: int) -> ErrorModel:
    true, sizes, *doubt = (torch.cat(column) for column in zip(*parts, strict=True))
    return ErrorModel().fit(true, sizes, Doubt(*doubt), independent)
