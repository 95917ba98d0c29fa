"""Turn each post's words into a vector, so that a label also speaks of the posts that are like it.

A post's vector is its TF-IDF times a table with one row for each distinct word. The row joins the
word's static embedding (Tulkens and van Dongen 2024) and its place in a latent semantic analysis
of the file itself (Deerwester et al. 1990), which also knows jargon and other languages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from sqdl.hardware import in_parallel
from sqdl.text.tokenize import LINK, is_a, tokenize
from sqdl.text.tokens import WORD, Tokens, lookup

EMBEDDINGS = Path(__file__).with_name("word_embeddings")
DIMENSIONS = 96  # of each of the two parts
_SAMPLED_TEXTS = 10_000  # that the vocabulary and the components are learned from
_CHUNK = 20_000  # posts tokenised at a time
_POWER_ITERATIONS = 2


@dataclass(frozen=True)
class WordVectors:
    """The matrix `tfidf @ table - mean`, which is too large to multiply out for all posts."""

    tfidf: sparse.csr_matrix
    table: np.ndarray
    mean: np.ndarray
    variances: np.ndarray  # of each column
    vocabulary: pl.Series

    @property
    def shape(self) -> tuple[int, int]:
        return self.tfidf.shape[0], self.table.shape[1]

    def __matmul__(self, coefficients: np.ndarray) -> np.ndarray:
        return self.tfidf @ (self.table @ coefficients) - self.mean @ coefficients

    def standardised(self, of_words: np.ndarray) -> np.ndarray:
        """Sum some values of each word over each post, to a mean of 0 and a mean square of 1."""
        sums = self.tfidf @ of_words.astype(np.float32)
        sums -= sums.mean(0, dtype=float)
        return sums / max(float(np.sqrt(np.square(sums).mean(dtype=float))), 1e-6)

    def likeness(self, descriptions: list[str]) -> np.ndarray:
        """Return how much more each post is like each description than like the others."""
        wanted = _embedded(pl.Series(descriptions))
        wanted /= np.linalg.norm(wanted, axis=1, keepdims=True).clip(min=1e-6)
        return self.standardised(_embedded(self.vocabulary) @ (wanted - wanted.mean(0)).T)

    def averaged(self, averages: sparse.csr_matrix) -> np.ndarray:
        """Return `averages @ self`, where each row of `averages` adds up to 1."""
        return (averages @ self.tfidf) @ self.table - self.mean


def word_vectors(
    read: Callable[[np.ndarray], pl.Series],
    posts: np.ndarray,
    hashes: np.ndarray,
    dimensions: int = DIMENSIONS,
) -> WordVectors:
    """Return a vector for each of `posts`. Its two parts each have a mean squared length of 1.

    `read` gives the texts of some posts. The sample that the parts are learned from is chosen by
    the texts' `hashes`, so neither the order of the posts nor their grouping changes it.
    """
    sampled = np.unique(hashes, return_index=True)[1][:_SAMPLED_TEXTS]
    words = _words(read(posts[sampled]))
    vocabulary = words.words.sort()
    sample = _presence(words, vocabulary)
    frequencies = sample.getnnz(axis=0)
    rarity = (1 + np.log((1 + len(sampled)) / (1 + frequencies))).astype(np.float32)

    def read_tfidf(rows: np.ndarray) -> sparse.csr_matrix:
        return _tfidf(_presence(_words(read(posts[rows])), vocabulary), rarity)

    order = np.argsort(posts)  # texts are quickest to read in the order of the file
    chunks = np.array_split(order, len(posts) // _CHUNK + 1)
    tfidf = sparse.vstack(in_parallel(read_tfidf, chunks), "csr")[order.argsort()]
    sample = _tfidf(sample, rarity)
    tables = _embedded(vocabulary), _latent_topics(sample, frequencies, dimensions)
    table = np.hstack([_principal_components(sample, each, dimensions) for each in tables])
    vectors = sample @ table
    return WordVectors(tfidf, table, vectors.mean(0), vectors.var(0), vocabulary)


def _tfidf(presence: sparse.csr_matrix, rarity: np.ndarray) -> sparse.csr_matrix:
    """Weigh each word by its rarity, and scale each row to a length of 1."""
    lengths = np.repeat(np.sqrt(presence @ rarity**2), np.diff(presence.indptr))
    values = rarity[presence.indices] / lengths
    return sparse.csr_matrix((values, presence.indices, presence.indptr), presence.shape)


def _words(texts: pl.Series) -> Tokens:
    tokens = tokenize(texts)
    word = WORD.str.to_lowercase().str.replace(r"^[#@](.)", "$1")
    return tokens.rename(tokens.per_word(pl.when(is_a(LINK)).then(pl.lit("http")).otherwise(word)))


def _presence(words: Tokens, vocabulary: pl.Series) -> sparse.csr_matrix:
    columns = lookup(words.words, vocabulary)[words.ids]
    return words.count_matrix(columns, len(vocabulary)).sign()


def _embedded(vocabulary: pl.Series) -> np.ndarray:
    """Embed each word once. One that the embeddings cannot spell gets zeros."""
    return _static_model().encode(vocabulary.to_list()).astype(np.float32)


@cache
def _static_model() -> Any:
    from model2vec import StaticModel  # only labels need it

    return StaticModel.from_pretrained(EMBEDDINGS)


def _latent_topics(sample: sparse.csr_matrix, frequencies: np.ndarray, count: int) -> np.ndarray:
    """Find directions that span the leading singular vectors (Halko et al. 2011, algorithm 4.4).

    scikit-learn has this too, but importing it takes longer than the whole job.
    """
    shared = np.flatnonzero(frequencies > 1)  # a word of one post links it to no other
    matrix, rng = sample[:, shared], np.random.default_rng(0)
    basis = rng.standard_normal((len(shared), count + count // 4), dtype=np.float32)
    for _ in range(1 + _POWER_ITERATIONS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    table = np.zeros((len(frequencies), basis.shape[1]), dtype=np.float32)
    table[shared] = basis
    return table


def _principal_components(sample: sparse.csr_matrix, table: np.ndarray, count: int) -> np.ndarray:
    """Turn and scale `table`, so that it gives the sample's leading components."""
    vectors = (sample @ table).astype(float)
    vectors -= vectors.mean(0)
    variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
    variances, axes = variances[-count:], axes[:, -count:]
    return (table @ axes / np.sqrt(max(variances.sum(), 1e-6))).astype(np.float32)
