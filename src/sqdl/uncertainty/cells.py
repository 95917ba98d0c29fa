"""The scored posts of one file, cut into the groups and periods that shares are wanted for."""

from collections import defaultdict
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


class Growing:
    """Scores joined as they come. A bytearray grows in place, where joining would need it twice."""

    def __init__(self, *parts: Scored):
        self._buffers: dict[int, bytearray] = defaultdict(bytearray)
        for part in parts:
            self.extend(part)

    def extend(self, part: Scored) -> None:
        self._last = [*(each.numpy() for each in part.evidence), *part[1:]]
        for place, column in enumerate(self._last):
            self._buffers[place] += column.tobytes()

    def whole(self) -> Scored:
        columns = [
            np.frombuffer(self._buffers[place], last.dtype).reshape(-1, *last.shape[1:])
            for place, last in enumerate(self._last)
        ]
        return Scored(Evidence(*map(torch.from_numpy, columns[:3])), *columns[3:])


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
        posts, sizes = self.samples.posts.cpu().numpy(), self.samples.sizes.cpu().numpy()
        cell = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        keys = self.scored.texts[posts] >> np.uint64(64 - _TEXT_BITS)
        keys |= cell.astype(np.uint64) << np.uint64(_TEXT_BITS)
        _, first, of_entry = np.unique(keys, return_index=True, return_inverse=True)
        weights = copies = np.bincount(of_entry).astype(float)
        if self.weights is not None:
            weights = np.bincount(of_entry, self.weights[posts])
        samples = Samples(*map(torch.from_numpy, (posts[first], np.bincount(cell[first]))))
        of_post = np.zeros(len(self.scored.texts), dtype=np.int32)
        of_post[posts] = of_entry
        samples = samples.to(self.samples.posts.device)
        return Units(samples, weights, copies, of_post)
