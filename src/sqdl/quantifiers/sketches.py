"""Summarise posts by their words, to tell a change of shares from a change of subject."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor

from sqdl.components import Component, saved
from sqdl.evaluation.samples import Samples
from sqdl.features.terms import Terms
from sqdl.quantifiers.simplex import SQUARED, match
from sqdl.text import vader
from sqdl.text.tokenize import EMOJI, LINK, is_a
from sqdl.text.tokens import WORD, Tokens, lookup

_BUCKETS = 47  # with the share of unknown words, 48 bytes a post
_VOCABULARY_POSTS = 20_000
_UNIT = 100  # sketches are stored as int8


def _words(tokens: Tokens) -> Tokens:
    is_word = WORD.str.contains(rf"^[#@]?\p{{L}}|{EMOJI}") & ~is_a(LINK)
    word = WORD.str.to_lowercase().str.strip_chars_start("#@")
    return tokens.rename(tokens.per_word(pl.when(is_word).then(word)))


@dataclass
class Sketcher(Component, id="sketcher"):
    """Hashes a post's words into a short vector, and counts those foreign to training."""

    common_: pl.Series = saved()

    def __post_init__(self) -> None:
        self.common_ = pl.Series(dtype=pl.String)

    def fit(self, tokens: Tokens) -> "Sketcher":
        tokens = tokens.take(np.arange(0, len(tokens), -(-len(tokens) // _VOCABULARY_POSTS)))
        self.common_ = Terms(min_posts=5, max_terms=3_000).fit(_words(tokens)).words_
        return self

    def sketch(self, tokens: Tokens) -> Tensor:
        words = _words(tokens)
        # CRC-32, because saved models need a hash that never changes.
        hashes = np.fromiter(map(zlib.crc32, words.words.cast(pl.Binary).to_list()), np.int64)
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
        neutral = self.common_.filter(vader.lexicon().valence(self.common_) == 0)
        return words.count_matrix(lookup(words.words, neutral)[words.ids], len(neutral)).sign()


class MeanSketch(NamedTuple):
    """The sketches of each sample, summed up."""

    mean: Tensor
    # That two draws give the same text: 1/n, or more where posts repeat. The classifier is right
    # or wrong about all copies at once, so they add no certainty.
    chance: Tensor

    @classmethod
    def of(cls, sketch: Tensor, samples: Samples) -> "MeanSketch":
        if not has_words(sketch):
            return cls(samples.mean(sketch), 1 / samples.sizes.double())
        wording = torch.zeros(len(sketch), dtype=torch.int64, device=sketch.device)
        for column in sketch.contiguous().view(torch.int64).T:
            wording = wording * 1_000_003 + column
        distinct, text = wording.unique(return_inverse=True)
        pairs = samples.owner * len(distinct) + text[samples.posts]
        pairs, copies = pairs.unique(return_counts=True)
        squares = torch.bincount(pairs // len(distinct), copies.double() ** 2)
        return cls(samples.mean(sketch), squares / samples.sizes.double() ** 2)


@dataclass
class Wordless(Component, id="wordless"):
    """Stands in for `Novelty` where there is no text: subjects are new if training had groups."""

    has_groups: bool

    def new_subject(self, words: MeanSketch) -> Tensor:
        return torch.full_like(words.chance, self.has_groups)[:, None]


@dataclass
class Novelty(Component, id="novelty"):
    """How far a sample's words lie from every mix of the held-out classes."""

    scale_: Tensor = saved()
    means_: Tensor = saved()
    start_: Tensor = saved()
    mean_errors_: Tensor = saved()
    topic_distance: float = saved(0.04)  # what one word in every post adds, to a post's variance

    def fit(self, sketch: Tensor, labels: Tensor, means: Tensor, shares: Tensor) -> "Novelty":
        """`means` are the mean sketches of the classes."""
        variances = (sketch - means[labels])[:, :-1].square().mean(0)
        self.scale_ = (variances * len(variances) + 1).rsqrt()
        self.means_, self.start_ = means[:, :-1] * self.scale_, shares
        self.mean_errors_ = torch.ones_like(shares)
        self.mean_errors_[labels.unique()] = MeanSketch.of(
            sketch, Samples.from_groups(labels)
        ).chance
        return self

    def distance(self, words: MeanSketch) -> tuple[Tensor, Tensor]:
        """The squared distance, and the part of it that chance alone would give."""
        point = words.mean[:, :-1] * self.scale_.to(words.mean)
        mix = match(self.means_, point, SQUARED, self.start_)
        chance = words.chance + mix.square() @ self.mean_errors_.to(mix)
        return (point - mix @ self.means_.to(mix)).square().sum(1), chance

    def new_subject(self, words: MeanSketch) -> Tensor:
        """The probability that a sample has a subject of its own, as [samples, 1].

        It compares two chi-squared laws for the distance. A sample too small to tell
        counts as new, which is the safer guess.
        """
        distance, chance = self.distance(words)
        ratio = (1 + self.topic_distance / chance).clamp(max=4)
        evidence = len(self.scale_) / 4 * (distance / chance * (1 - 1 / ratio) - ratio.log())
        return (evidence + 2).sigmoid()[:, None]


def has_words(sketch: Tensor) -> bool:
    """Items that are not text have only the last column, and it is zero."""
    return sketch.shape[1] > 1


def unknown_share(sketch: Tensor) -> Tensor:
    return sketch[:, -1].double() / _UNIT
