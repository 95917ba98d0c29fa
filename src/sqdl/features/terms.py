"""Counts and TF-IDF weights of word n-grams, computed on token numbers instead of strings."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from sqdl.components import Component, saved
from sqdl.errors import require_range
from sqdl.text.tokens import Tokens, lookup


@dataclass
class Terms(Component, id="terms"):
    """The n-grams of up to `longest` words that occur in at least `min_posts` training posts."""

    longest: int = 1
    min_posts: int = 2
    max_terms: int = 500_000  # of each length

    words_: pl.Series = saved()
    keys_: list[np.ndarray] = saved()
    idf_: np.ndarray = saved()

    def __post_init__(self) -> None:
        require_range("features.longest", self.longest, 1, 5)
        require_range("features.min_posts", self.min_posts, 1)

    def fit(self, tokens: Tokens) -> "Terms":
        # Sorted, so that ties in frequency do not depend on the order of the posts.
        vocabulary = tokens.words.sort()
        ids = lookup(tokens.words, vocabulary)[tokens.ids]
        kept, frequency = self._commonest(tokens, ids, len(vocabulary))
        self.words_ = vocabulary.gather(kept)
        # An n-gram's key joins the number of its first n - 1 words and that of its last word.
        self.keys_ = []
        frequencies = [frequency]
        words = grams = self.word_ids(tokens)
        for _ in range(1, self.longest):
            keys = self._keys(tokens, grams, words)
            distinct = keys.filter(keys >= 0).unique().sort()
            kept, frequency = self._commonest(tokens, lookup(keys, distinct), len(distinct))
            self.keys_.append(distinct.to_numpy()[kept])
            frequencies.append(frequency)
            grams = lookup(keys, distinct.gather(kept))
        self.idf_ = np.log((1 + len(tokens)) / (1 + np.concatenate(frequencies))) + 1
        self.idf_ = self.idf_.astype(np.float32)
        return self

    def word_ids(self, tokens: Tokens) -> np.ndarray:
        return lookup(tokens.words, self.words_).take(tokens.ids)

    def gram_ids(self, tokens: Tokens) -> np.ndarray:
        """For each token and length, the column of the n-gram that ends there, or -1."""
        words = grams = self.word_ids(tokens)
        columns, first_column = [words], len(self.words_)
        for keys in self.keys_:
            grams = lookup(self._keys(tokens, grams, words), pl.Series(keys))
            columns.append(np.where(grams >= 0, grams + first_column, -1))
            first_column += len(keys)
        return np.stack(columns, axis=1)

    def counts(self, tokens: Tokens) -> sparse.csr_matrix:
        return tokens.count_matrix(self.gram_ids(tokens), len(self.idf_))

    def tfidf(self, tokens: Tokens) -> sparse.csr_matrix:
        """Sublinear TF-IDF, as scikit-learn computes it."""
        weights = self.counts(tokens)
        weights.data = (1 + np.log(weights.data)) * self.idf_[weights.indices]
        return unit_rows(weights)

    def names(self) -> list[str]:
        words = shorter = self.words_.to_list()
        names = list(words)
        for keys in self.keys_:
            shorter = [f"{shorter[key // len(words)]} {words[key % len(words)]}" for key in keys]
            names += shorter
        return names

    def _keys(self, tokens: Tokens, grams: np.ndarray, words: np.ndarray) -> pl.Series:
        before = tokens.shifted(grams, 1, fill=-1).astype(np.int64)
        known = (before >= 0) & (words >= 0)
        return pl.Series(np.where(known, before * len(self.words_) + words, -1))

    def _commonest(
        self, tokens: Tokens, columns: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        frequency = np.bincount(tokens.count_matrix(columns, width).indices, minlength=width)
        order = np.argsort(-frequency, kind="stable")[: self.max_terms]
        kept = order[frequency[order] >= self.min_posts]
        return kept, frequency[kept]


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    squares = sparse.csr_matrix((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    norms = np.sqrt(squares @ np.ones(matrix.shape[1], dtype=np.float32))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix
