"""The scored posts of one file, cut into the groups and periods that shares are wanted for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Evidence

_TEXT_BITS = 44  # of a unit's key; the others number its cell


class Scored(NamedTuple):
    """All that estimates need of each post."""

    evidence: Evidence
    texts: np.ndarray  # a 64-bit hash, equal for copies
    lengths: np.ndarray  # in tokens
    doubts: np.ndarray  # the deviation of an offset by which an inferred score may be off, else 0

    @classmethod
    def without_text(cls, evidence: Evidence) -> "Scored":
        count = len(evidence.probabilities)
        texts = np.arange(count, dtype=np.uint64) << np.uint64(64 - _TEXT_BITS)
        return cls(evidence, texts, np.zeros(count), np.zeros(count))

    @classmethod
    def join(cls, parts: list["Scored"]) -> "Scored":
        evidence, *others = zip(*parts, strict=True)
        joined = Evidence(*map(torch.cat, zip(*evidence, strict=True)))
        return cls(joined, *map(np.concatenate, others))


class Units(NamedTuple):
    """The distinct texts of each cell. A model is right or wrong about all copies at once."""

    samples: Samples  # one post for each unit
    weights: np.ndarray  # of all its copies
    copies: np.ndarray
    of_post: np.ndarray  # each post's unit, where no post lies in two cells


@dataclass
class Cells:
    """A cell is one sample: a group in a period. Cells of one group or period share errors."""

    scored: Scored
    samples: Samples
    groups: list[np.ndarray] = field(default_factory=list)  # for each column, each cell's value
    periods: np.ndarray | None = None
    weights: np.ndarray | None = None  # of each post

    @cached_property
    def units(self) -> Units:
        posts, cell = self.samples.posts.cpu().numpy(), self.samples.owner.cpu().numpy()
        keys = self.scored.texts[posts] >> np.uint64(64 - _TEXT_BITS)
        keys |= cell.astype(np.uint64) << np.uint64(_TEXT_BITS)
        _, first, of_entry = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(of_entry, None if self.weights is None else self.weights[posts])
        samples = Samples(*map(torch.from_numpy, (posts[first], np.bincount(cell[first]))))
        of_post = np.zeros(len(self.scored.texts), dtype=np.int32)
        of_post[posts] = of_entry
        samples = samples.to(self.samples.posts.device)
        return Units(samples, weights.astype(float), np.bincount(of_entry), of_post)
