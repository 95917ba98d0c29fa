"""How wrong a model may be on new posts: learned from held-out groups, and saved with it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sqdl.components import Component, saved
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import validation
from sqdl.quantifiers.base import Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.recalibration import Recalibration
from sqdl.quantifiers.reweighting import factors_for, moments
from sqdl.quantifiers.sketches import MeanSketch, Novelty, Wordless
from sqdl.uncertainty.flags import Flags
from sqdl.uncertainty.variances import TINY_CELL, likeliest_variances, outcomes

_SHIFT_SAMPLES = 150  # per part
_PARTS_PER_GROUP = 2


@dataclass
class ErrorModel(Component, id="error_model"):
    """Prior variances of the corrections to each class's log-odds.

    Unfitted, it describes a classifier of which nothing is known. `scripts/error_constants.py`
    derives the constants.
    """

    recalibration_: Recalibration | None = saved(None)
    novelty_: Novelty | Wordless | None = saved(None)
    flags_: Flags | None = saved(None)
    # A cell of n posts is off by a + b / (n + 5): (a, b) in familiar words, then on a new subject.
    familiar_: tuple[float, float] = saved((0.05, 1.0))
    new_subject_: tuple[float, float] = saved((0.15, 0.5))
    corpora_: float | None = saved(None)  # in place of `other_corpus`, if training had many
    length_: float = saved(3.0)  # the mean logarithm of the training posts' tokens

    # Offsets of the whole file.
    same_corpus: float = saved(0.03)
    other_corpus: float = saved(0.5)
    corpus_distance: float = saved(0.015)  # of its words, at which a file is half another corpus
    longer: float = saved(0.3)  # for each squared unit of log length beyond the training posts'
    # Slopes of the whole file.
    slope: float = saved(0.05)  # of the model's log-odds within a cell
    mixing: float = saved(0.03)  # of each class's log-odds into each other's
    length_slope: float = saved(0.05)
    level_slope: float = saved(0.23)  # of the file's mean log-odds
    anchor_slope: float = saved(0.3)  # of what the quantifier adds to a cell
    tone_slope: float = saved(0.1)  # of a cell's tone beside the file's
    tone_gain: float = saved(1.6)  # the mean of that slope in another corpus
    tone_posts: float = saved(25.0)  # at which a cell's tone counts half
    # Offsets of cells.
    subject: float = saved(0.1)  # on a new subject, where training had no groups to show it
    group_share: float = saved(0.7)  # of a cell's error, that other periods of its group have too
    period_share: float = saved(0.04)
    foreign: float = saved(30.0)  # for posts in wholly unknown words
    # Offsets of a sheet of labels.
    drift: float = saved(0.03)  # if it was drawn from other posts
    gaps: float = saved(10.0)  # if as many posts were passed over as labelled
    softening: float = saved(0.4)  # added to the probabilities of an unknown classifier

    def fit(self, heldout: Heldout, parts: validation.Parts) -> "ErrorModel":
        self.recalibration_, self.novelty_ = heldout.recalibration, heldout.novelty
        topics = validation.topic_samples(heldout)
        if isinstance(self.novelty_, Novelty):
            self.flags_ = Flags().fit(heldout.sketch, topics.samples, self.novelty_)
        self.length_ = float(np.log1p(heldout.lengths).mean())
        shifted, new = [], []
        for quantifier, part in parts:
            evidence = quantifier.evidence(part)
            samples = validation.shifted_samples(part, _SHIFT_SAMPLES)
            shifted.append(self._outcomes(quantifier, evidence, samples, part.labels))
            if validation.real_groups(part.groups):
                samples = validation.topic_samples(part, _PARTS_PER_GROUP, wanted=1).samples
                new.append(self._outcomes(quantifier, evidence, samples, part.labels))
        self.familiar_ = likeliest_variances(torch.cat(shifted))
        usual = np.array([self.subject + self.familiar_[0] / 2, ErrorModel.new_subject_[1]])
        found = np.array(likeliest_variances(torch.cat(new))) if new else usual
        if heldout.groups_are_corpora:
            # A file's slopes and its heavier tails explain about a third of such an error.
            self.corpora_ = max(found[0] - self.subject, self.same_corpus) * 2 / 3
            found = usual = np.array([self.subject, usual[1]])
        # A few groups say little of the next one.
        lasting, passing = found + topics.stand_in_share * (usual - found)
        self.new_subject_ = (lasting, passing)
        return self

    def calibrate(self, probabilities: Tensor) -> Tensor:
        if self.recalibration_ is None:
            return normalised(probabilities.double() + self.softening)
        return self.recalibration_(probabilities)

    def cell_variances(self, words: MeanSketch, otherness: float) -> tuple[np.ndarray, np.ndarray]:
        """The part of each cell's variance that no number of posts removes, and the rest."""
        chance = words.chance.cpu().numpy()
        new, foreign = np.ones((len(chance), 1)), np.zeros(len(chance))
        if self.novelty_:
            new = self.novelty_.new_subject(words).cpu().numpy().clip(min=otherness)
        if self.flags_:
            foreign = self.flags_.foreignness(words).cpu().numpy()
        lasting, passing = ((1 - new) * self.familiar_ + new * self.new_subject_).T
        return lasting + self.foreign * foreign**2, passing / (1 / chance + TINY_CELL)

    def otherness(self, words: MeanSketch) -> float:
        """From 0 to 1, how surely the one sample in `words` comes from another corpus."""
        if self.corpora_ is not None or self.novelty_ is None:
            return 1.0
        if isinstance(self.novelty_, Wordless):
            return 0.0
        distance = float(self.novelty_.distance(words)[0])
        # Chance is not taken off: a file too small to tell counts as another corpus.
        return distance**2 / (distance**2 + self.corpus_distance**2)

    def _outcomes(
        self, quantifier: Quantifier, evidence: Evidence, samples: Samples, labels: Tensor
    ) -> Tensor:
        calibrated = self.calibrate(evidence.probabilities)
        factors = factors_for(calibrated, samples, quantifier.aggregate(evidence, samples))
        means, variances = moments(calibrated, samples, factors)
        return outcomes(samples.shares(labels, means.shape[1]), means, variances, samples.sizes)
