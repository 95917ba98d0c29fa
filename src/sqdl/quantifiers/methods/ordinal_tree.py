"""The ordinal quantification tree (Da San Martino, Gao and Sebastiani 2016)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sqdl.components import saved
from sqdl.evaluation import measures
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import validation
from sqdl.quantifiers.base import Classified, Heldout, Quantifier
from sqdl.quantifiers.own_classifier import OwnClassifier


def spans(errors: list[float], low: int = 0, high: int | None = None) -> dict[int, tuple[int, int]]:
    """The lowest and highest class that reach each cut, with the cut of least error on top."""
    high = len(errors) if high is None else high
    if low == high:
        return {}
    cut = min(range(low, high), key=errors.__getitem__)
    return {cut: (low, high)} | spans(errors, low, cut) | spans(errors, cut + 1, high)


def along_paths(above: Tensor, errors: list[float]) -> Tensor:
    """Class probabilities from `above[:, j]`, the chance of a class beyond j at that cut."""
    probabilities = above.new_ones(len(above), len(errors) + 1)
    for cut, (low, high) in spans(errors).items():
        probabilities[:, low : cut + 1] *= 1 - above[:, cut, None]
        probabilities[:, cut + 1 : high + 1] *= above[:, cut, None]
    return probabilities


@dataclass
class OQT(Quantifier, id="oqt"):
    """Averages those probabilities over each sample. Classes are taken in their listed order.

    `C` is the inverse strength of regularisation of the logistic regression at each cut.
    """

    C: float = 3.0

    cuts_: list[OwnClassifier] = saved()
    errors_: list[float] = saved()

    needs_vectors = True

    def fit(self, heldout: Heldout) -> None:
        vectors, labels = heldout.vectors(), heldout.labels.cpu().numpy()
        fit, held = validation.thirds(heldout)[0]
        groups = np.zeros(len(held)) if heldout.groups is None else heldout.groups[held]
        samples = Samples.from_groups(torch.from_numpy(groups))
        self.cuts_, self.errors_ = [], []
        for cut in range(heldout.classes - 1):
            above = (labels > cut).astype(np.int64)
            trial = OwnClassifier(2, self.C).fit(vectors[fit], above[fit])(vectors[held])
            true = samples.shares(torch.from_numpy(above[held]), 2)
            self.errors_.append(
                float(measures.kld(true, samples.mean(trial), samples.sizes).mean())
            )
        # Each cut learns from the posts that reach it, or the products would be biased.
        for cut, (low, high) in sorted(spans(self.errors_).items()):
            rows = np.flatnonzero((low <= labels) & (labels <= high))
            above = (labels[rows] > cut).astype(np.int64)
            self.cuts_.append(OwnClassifier(2, self.C).fit(vectors[rows], above))

    def describe(self, posts: Classified) -> Tensor:
        vectors = posts.vectors()
        above = torch.stack([cut(vectors)[:, 1] for cut in self.cuts_], dim=1)
        return along_paths(above, self.errors_).to(posts.probabilities)
