"""The one interface of all quantifiers."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import one_hot

from sqdl.components import Component
from sqdl.evaluation.samples import Samples
from sqdl.features.base import Matrix
from sqdl.quantifiers.recalibration import Recalibration
from sqdl.quantifiers.sketches import Novelty, Wordless, has_words


@dataclass(frozen=True)
class Classified:
    """What is known of some posts once the classifier has seen them."""

    probabilities: Tensor
    sketch: Tensor  # a few numbers that summarise each post's words
    vectors: Callable[[], Matrix]  # computed only for a quantifier that asks


@dataclass(frozen=True)
class Heldout(Classified):
    """Labelled posts that the classifier did not train on."""

    labels: Tensor
    groups: np.ndarray | None
    families: np.ndarray
    keywords: sparse.csr_matrix  # posts by words that could name a topic
    training_shares: Tensor
    seed: int
    lengths: np.ndarray  # in tokens
    groups_are_corpora: bool = False

    @property
    def classes(self) -> int:
        return self.probabilities.shape[1]

    def take(self, rows: np.ndarray) -> "Heldout":
        return replace(
            self,
            probabilities=self.probabilities[rows],
            sketch=self.sketch[rows],
            vectors=lambda: self.vectors()[rows],
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            families=self.families[rows],
            keywords=self.keywords[rows],
            lengths=self.lengths[rows],
        )

    def to(self, device: torch.device) -> "Heldout":
        """Return the same posts with their tensors on `device`."""
        if self.labels.device == device:
            return self  # with what it has cached
        return replace(
            self,
            probabilities=self.probabilities.to(device),
            sketch=self.sketch.to(device),
            labels=self.labels.to(device),
        )

    def class_counts(self) -> Tensor:
        return torch.bincount(self.labels, minlength=self.classes)

    def shares(self) -> Tensor:
        """Never quite zero, since solvers start from them."""
        counts = self.class_counts().double() + 0.01
        return counts / counts.sum()

    def class_means(self, values: Tensor, if_absent: Tensor) -> Tensor:
        """The mean row of `values` in each class."""
        totals = one_hot(self.labels, self.classes).T.double() @ values.double()
        counts = self.class_counts()[:, None]
        return torch.where(counts > 0, totals / counts.clamp(min=1), if_absent.to(totals))

    @cached_property
    def recalibration(self) -> Recalibration:
        """Fitted once, like `novelty`, for the quantifier and the error model alike."""
        return Recalibration.of(self.probabilities, self.labels)

    @cached_property
    def novelty(self) -> Novelty | Wordless:
        if not has_words(self.sketch):
            return Wordless(self.groups is not None)
        means = self.class_means(self.sketch, self.sketch.double().mean(0))
        return Novelty().fit(self.sketch, self.labels, means, self.shares())


class Evidence(NamedTuple):
    """All that is kept of each post."""

    probabilities: Tensor
    sketch: Tensor
    described: Tensor


@dataclass
class Quantifier(Component):
    """Describe each post once, then aggregate any number of samples of them."""

    needs_vectors: ClassVar[bool] = False  # whether it reads the posts' features as well

    def fit(self, heldout: Heldout) -> None:
        """Learn from held-out posts. Plain counting has nothing to learn."""

    def describe(self, posts: Classified) -> Tensor:
        """One row per post, in the form that `aggregate` wants."""
        return posts.probabilities

    def evidence(self, posts: Classified) -> Evidence:
        return Evidence(posts.probabilities, posts.sketch, self.describe(posts))

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        """Shares as [samples, classes], on the device of the evidence."""
        return normalised(samples.mean(evidence.described))

    def to(self, device: torch.device) -> Self:
        """Return a copy with all the tensors that it learned on `device`."""
        return _moved(self, device)


def _moved(value: Any, device: torch.device) -> Any:
    match value:
        case Tensor():
            return value.to(device)
        case Component():
            component = copy(value)
            vars(component).update(_moved(vars(value), device))
            return component
        case dict():
            return {key: _moved(item, device) for key, item in value.items()}
        case list():
            return [_moved(item, device) for item in value]
        case tuple():
            items = _moved(list(value), device)
            return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value


def normalised(shares: Tensor) -> Tensor:
    shares = shares.clamp(min=0)
    return shares / shares.sum(-1, keepdim=True)
