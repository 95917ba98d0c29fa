"""The ordinal quantification tree (Da San Martino, Gao and Sebastiani 2016)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sqdl.evaluation import measures
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import rehearsal
from sqdl.quantifiers.base import Classified, Heldout, Quantifier
from sqdl.quantifiers.own_classifier import OwnClassifier


def along_paths(above: Tensor, errors: list[float]) -> Tensor:
    """Class probabilities from `above[:, j]`, the chance that the class is beyond j.

    The cut of lowest error is the root, and so on within each side.
    """

    def branch(low: int, high: int) -> Tensor:
        if low == high:
            return torch.ones_like(above[:, :1])
        cut = min(range(low, high), key=errors.__getitem__)
        right = above[:, cut, None]
        return torch.cat([(1 - right) * branch(low, cut), right * branch(cut + 1, high)], dim=1)

    return branch(0, len(errors))


@dataclass
class OrdinalTree(Quantifier):
    """Averages those probabilities over each sample. Classes are taken in their listed order."""

    C: float = 3.0

    def fit(self, heldout: Heldout) -> None:
        vectors, labels = heldout.vectors(), heldout.labels.cpu().numpy()
        fit, held = rehearsal.thirds(heldout)[0]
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
            self.cuts_.append(OwnClassifier(2, self.C).fit(vectors, above))

    def describe(self, posts: Classified) -> Tensor:
        vectors = posts.vectors()
        above = torch.stack([cut(vectors)[:, 1] for cut in self.cuts_], dim=1)
        return along_paths(above, self.errors_).to(posts.probabilities)
