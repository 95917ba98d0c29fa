"""Summarise posts by their words, to tell a change of shares from a change of subject."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor

from sqdl.evaluation.samples import Samples
from sqdl.features.terms import Terms
from sqdl.quantifiers.base import Heldout
from sqdl.quantifiers.simplex import SQUARED, match
from sqdl.storage import Component
from sqdl.text import vader
from sqdl.text.tokenize import EMOJI, LINK, is_a
from sqdl.text.tokens import WORD, Tokens, lookup

_BUCKETS = 47  # with the share of unknown words, 48 bytes a post
_VOCABULARY_POSTS = 20_000
_UNKNOWN_MARGIN = 0.15  # any later or other corpus has somewhat more unknown words
_UNIT = 100  # sketches are stored as int8
_TOPIC_DISTANCE = 0.04  # about what one word in every post adds, relative to a post's variance


def _words(tokens: Tokens) -> Tokens:
    is_word = WORD.str.contains(rf"^[#@]?\p{{L}}|{EMOJI}") & ~is_a(LINK)
    word = WORD.str.to_lowercase().str.strip_chars_start("#@")
    return tokens.rename(tokens.per_word(pl.when(is_word).then(word)))


@dataclass
class Sketcher(Component):
    """Hashes a post's words into a short vector, and counts those foreign to training."""

    def __post_init__(self) -> None:
        self.common_ = pl.Series(dtype=pl.String)

    def fit(self, tokens: Tokens) -> "Sketcher":
        tokens = tokens.take(np.arange(0, len(tokens), -(-len(tokens) // _VOCABULARY_POSTS)))
        self.common_ = Terms(min_posts=5, max_terms=3_000).fit(_words(tokens)).words_
        return self

    def sketch(self, tokens: Tokens) -> Tensor:
        words = _words(tokens)
        # CRC-32, because saved models need a hash that never changes.
        hashes = np.array([zlib.crc32(word.encode()) for word in words.words.to_list()], np.int64)
        table = np.zeros((len(hashes), _BUCKETS + 1), dtype=np.float32)
        table[np.arange(len(hashes)), hashes % _BUCKETS] = np.where(hashes >> 31, 1, -1)
        table[:, -1] = lookup(words.words, self.common_) < 0
        present = words.count_matrix(words.ids, len(hashes)).sign()
        totals, count = present @ table, np.diff(present.indptr).clip(min=1)[:, None]
        totals[:, :-1] *= _UNIT / np.sqrt(count)
        totals[:, -1:] *= _UNIT / count
        return torch.from_numpy(totals.round().clip(-127, 127).astype(np.int8))

    def keywords(self, tokens: Tokens) -> sparse.csr_matrix:
        """Which posts hold each common word that has no sentiment of its own."""
        words = _words(tokens)
        neutral = self.common_.filter(vader.word_valence(self.common_) == 0)
        return words.count_matrix(lookup(words.words, neutral)[words.ids], len(neutral)).sign()


class Words(NamedTuple):
    """The sketches of each sample, summed up."""

    mean: Tensor
    # That two draws give the same text: 1/n, or more where posts repeat. The classifier is right
    # or wrong about all copies at once, so they add no certainty.
    chance: Tensor

    @classmethod
    def of(cls, sketch: Tensor, samples: Samples) -> "Words":
        wording = torch.zeros(len(sketch), dtype=torch.int64, device=sketch.device)
        for column in sketch.contiguous().view(torch.int64).T:
            wording = wording * 1_000_003 + column
        distinct, text = wording.unique(return_inverse=True)
        pairs = samples.owner * len(distinct) + text[samples.posts]
        pairs, copies = pairs.unique(return_counts=True)
        squares = torch.bincount(pairs // len(distinct), copies.double() ** 2)
        return cls(samples.mean(sketch), squares / samples.sizes.double() ** 2)


@dataclass
class Novelty(Component):
    """How far a sample's words lie from every mix of the held-out classes."""

    def fit(self, heldout: Heldout) -> "Novelty":
        sketch = heldout.sketch[:, :-1].double()
        means = heldout.class_means(sketch, sketch.mean(0))
        self.scale_ = ((sketch - means[heldout.labels]).square().mean(0) * _BUCKETS + 1).rsqrt()
        self.means_ = means * self.scale_
        self.start_ = heldout.shares()
        by_class = Words.of(heldout.sketch, Samples.from_groups(heldout.labels))
        self.mean_errors_ = torch.ones_like(self.start_)
        self.mean_errors_[heldout.class_counts() > 0] = by_class.chance
        return self

    def distance(self, words: Words) -> tuple[Tensor, Tensor]:
        """The squared distance, and the part of it that chance alone would give."""
        point = words.mean[:, :-1] * self.scale_.to(words.mean)
        mix = match(self.means_, point, SQUARED, self.start_)
        chance = words.chance + mix.square() @ self.mean_errors_.to(mix)
        return (point - mix @ self.means_.to(mix)).square().sum(1), chance

    def new_subject(self, words: Words) -> Tensor:
        """The probability that a sample has a subject of its own, as [samples, 1].

        It compares two chi-squared laws for the distance. A sample too small to tell
        counts as new, which is the safer guess.
        """
        distance, chance = self.distance(words)
        ratio = (1 + _TOPIC_DISTANCE / chance).clamp(max=4)
        evidence = _BUCKETS / 4 * (distance / chance * (1 - 1 / ratio) - ratio.log())
        return (evidence + 2).sigmoid()[:, None]


@dataclass
class Strangeness(Component):
    """Flags a sample that is clearly further from the training data than held-out groups were."""

    def fit(self, sketch: Tensor, groups: Samples, novelty: Novelty) -> "Strangeness":
        words = Words.of(sketch, groups)
        distance, chance = novelty.distance(words)
        self.usual_distance_ = max(float((distance - chance).quantile(0.95)), 6 * _TOPIC_DISTANCE)
        unknown = float(words.mean[:, -1].quantile(0.95)) / _UNIT
        self.usual_unknown_ = unknown + _UNKNOWN_MARGIN * (1 - unknown)
        self.unknown_deviation_ = float(sketch[:, -1].double().std(correction=0)) / _UNIT
        return self

    def judge(self, words: Words, novelty: Novelty) -> tuple[Tensor, Tensor]:
        """The flags, and from 0 to 1 how far beyond the usual the share of unknown words is."""
        distance, chance = novelty.distance(words)
        unknown = words.mean[:, -1] / _UNIT - 2 * self.unknown_deviation_ * words.chance.sqrt()
        foreign = ((unknown - self.usual_unknown_) / (1.01 - self.usual_unknown_)).clamp(min=0)
        return (foreign > 0) | (distance - 2 * chance > self.usual_distance_), foreign
