"""Subwords for a ready classifier, which reads as far into a post as it was trained to."""

from dataclasses import dataclass, replace

import numpy as np

from sqdl.features.base import Sequences
from sqdl.features.encoder import Encoder
from sqdl.text.posts import Posts
from sqdl.text.tokens import offsets_of, ranges


@dataclass
class OwnLengthEncoder(Encoder):
    """An encoder that is free of the limit on tokens that keeps training affordable."""

    @classmethod
    def of(cls, name: str, max_length: int) -> "OwnLengthEncoder":
        encoder = cls(name, mark_topic=False)
        encoder.max_length = max_length  # after the check of the settings for training
        return encoder

    def to_subwords(self, posts: Posts) -> Sequences:
        subwords = super().to_subwords(posts)
        return _WholeSequences(subwords.ids, subwords.offsets, subwords.vocabulary_size)


@dataclass
class _WholeSequences(Sequences):
    """Sequences that only their tokenizer has cut."""

    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __getitem__(self, rows: np.ndarray) -> Sequences:
        lengths = self.lengths()[rows]
        ids = self.ids[ranges(self.offsets[rows], lengths)]
        return replace(self, ids=ids, offsets=offsets_of(lengths))
