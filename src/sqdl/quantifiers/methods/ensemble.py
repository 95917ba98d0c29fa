"""An ensemble whose members are trained at varied shares (Pérez-Gállego et al. 2017, 2019)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sqdl.components import saved
from sqdl.errors import require_choice, require_range
from sqdl.evaluation import measures, protocols
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers import validation
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier
from sqdl.quantifiers.methods.counting import PACC
from sqdl.quantifiers.own_classifier import OwnClassifier

_LEARNING_SHARE = 0.75  # of the posts; the others measure a member's mistakes
_MAX_MEMBER_POSTS = 5_000


@dataclass
class Ensemble(Quantifier, id="ensemble"):
    """Each of `size` members is a logistic regression, regularised by 1 / `C`, with PACC.

    `selection` averages all members; or, fixed in training, the `keep` of least `error`; or for
    each sample those nearest in training `shares` or in the `histogram` of probabilities.
    """

    size: int = 20
    selection: str = "all"
    keep: int = 10
    C: float = 1.0

    classifiers_: list[OwnClassifier] = saved()
    members_: list[PACC] = saved()
    errors_: Tensor = saved()
    shares_: Tensor = saved()
    histograms_: Tensor = saved()
    bins: int = saved(4)

    needs_vectors = True

    def __post_init__(self) -> None:
        require_choice(
            "quantifier.selection", self.selection, ["all", "error", "shares", "histogram"]
        )
        require_range("quantifier.size", self.size, 1, 200)
        require_range("quantifier.keep", self.keep, 1)

    def fit(self, heldout: Heldout) -> None:
        vectors, labels = heldout.vectors(), heldout.labels.cpu().numpy()
        rng, device = np.random.default_rng(heldout.seed), heldout.labels.device
        self.classifiers_, self.members_, errors, drawn = [], [], [], []
        for seed in rng.integers(2**31, size=self.size):
            pool, rest = np.split(
                rng.permutation(len(labels)), [max(1, int(_LEARNING_SHARE * len(labels)))]
            )
            rest = rest if len(rest) else pool
            # Half at random shares and half at even ones, so that no class goes missing.
            parts = protocols.app(
                labels[pool], 9, max(1, min(len(pool), _MAX_MEMBER_POSTS) // 2), seed
            )
            first, others = parts.posts.view(9, -1).split([1, 8])
            rows = pool[torch.cat([first.flatten(), others.flatten()[::8]])]
            classifier = OwnClassifier(heldout.classes, self.C).fit(vectors[rows], labels[rows])
            own = replace(heldout.take(rest), probabilities=classifier(vectors[rest]).to(device))
            member = PACC()
            member.fit(own)
            samples = validation.shifted_samples(own, 100)
            estimates = member.aggregate(member.evidence(own), samples)
            errors.append(measures.ae(samples.shares(own.labels, own.classes), estimates).mean())
            self.classifiers_.append(classifier)
            self.members_.append(member)
            drawn.append(torch.from_numpy(rows))
        training = Samples.from_matrix(torch.stack(drawn)).to(device)
        self.errors_ = torch.stack(errors)
        self.shares_ = training.shares(heldout.labels, heldout.classes)
        self.histograms_ = _histograms(heldout.probabilities, training, self.bins)

    def describe(self, posts: Classified) -> Tensor:
        vectors = posts.vectors()
        answers = [classifier(vectors) for classifier in self.classifiers_]
        return torch.stack(answers, dim=1).to(posts.probabilities)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        estimates = torch.stack(
            [
                member.aggregate(evidence._replace(described=answers), samples)
                for member, answers in zip(self.members_, evidence.described.unbind(1), strict=True)
            ],
            dim=1,
        )
        if self.selection == "all":
            return estimates.mean(1)
        if self.selection == "error":
            distances = self.errors_.to(estimates).expand(len(samples), -1)
        elif self.selection == "shares":
            distances = torch.cdist(estimates.mean(1), self.shares_.to(estimates))
        else:
            roots = _histograms(evidence.probabilities, samples, self.bins).sqrt()
            distances = torch.cdist(roots, self.histograms_.to(roots).sqrt())  # Hellinger's
        nearest = distances.argsort(dim=1, stable=True)[:, : self.keep]
        return estimates.take_along_dim(nearest[:, :, None], dim=1).mean(1)


def _histograms(probabilities: Tensor, samples: Samples, bins: int) -> Tensor:
    binned = (probabilities * bins).long().clamp(max=bins - 1)
    return samples.mean(one_hot(binned, bins).flatten(1))
