"""The interface between features and models."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy import sparse

from sqdl.components import Component
from sqdl.text.cleaning import Cleaning
from sqdl.text.posts import Posts
from sqdl.text.tokens import Tokens, offsets_of, ranges

Form = Literal["vectors", "sequences", "subwords"]
Matrix = Any  # a float32 NumPy array or SciPy CSR matrix, one row per post


class English(IntEnum):
    """How far features rest on an English lexicon, tagger or model."""

    UNUSED = 0
    HELPS = 1
    REQUIRED = 2


class Plan(NamedTuple):
    """What a run tells its features before they are fitted."""

    form: Form
    english: bool  # whether the posts are
    use_cache: bool


PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2
MANY_GROUPS = 20  # enough to tell what belongs to a topic from what belongs to the label
MAX_TOKENS = 256  # a network reads no further into a post


@dataclass
class Sequences(Component, id="sequences"):
    """Token ids per post, for a model to embed, and optionally a pretrained vector per token."""

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary_size: int
    vector_rows: np.ndarray | None = None
    vectors: np.ndarray | None = None

    @classmethod
    def of(cls, tokens: Tokens, word_ids: np.ndarray, words: int) -> "Sequences":
        """From each token's position among `words` known words, or -1."""
        ids = np.where(word_ids >= 0, word_ids + FIRST_WORD, UNKNOWN).astype(np.int32)
        return cls(ids, tokens.offsets, words + FIRST_WORD)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.vocabulary_size

    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets).clip(max=MAX_TOKENS)

    def __getitem__(self, rows: np.ndarray) -> "Sequences":
        lengths = (self.offsets[rows + 1] - self.offsets[rows]).clip(max=MAX_TOKENS)
        kept = ranges(self.offsets[rows], lengths)
        vector_rows = None if self.vector_rows is None else self.vector_rows[kept]
        return replace(
            self, ids=self.ids[kept], offsets=offsets_of(lengths), vector_rows=vector_rows
        )


Inputs = Matrix | Sequences


@dataclass
class Features(Component):
    """Fitted on training posts, then turns any posts into the forms it lists."""

    cleaning: Cleaning = field(default_factory=Cleaning, kw_only=True)

    rates_any_text: ClassVar[bool] = True  # else a post from elsewhere cannot be scored
    forms: ClassVar[tuple[Form, ...]] = ("vectors",)

    @property
    def reads_labels(self) -> bool:
        """Whether `fit` may learn from labels. Only sqdl's own features are known not to."""
        return not self.id.startswith("sqdl:")

    @property
    def refit_in_folds(self) -> bool:
        """Whether having seen a post would flatter the classifier's score on it."""
        return True

    @property
    def english(self) -> English:
        return English.HELPS if self.cleaning.uses_english else English.UNUSED

    @property
    def is_sparse(self) -> bool:
        return False

    @property
    def caches_itself(self) -> bool:
        return False

    def plan(self, plan: Plan) -> None:
        """Most features have no use for it."""

    def fit(self, posts: Posts, seed: int) -> None:
        raise NotImplementedError

    def refit(self, posts: Posts, seed: int) -> None:
        """Forget what was learned from the posts that a fold holds out."""
        if self.refit_in_folds:
            self.fit(posts, seed)

    def to_vectors(self, posts: Posts) -> Matrix:
        raise NotImplementedError

    def to_sequences(self, posts: Posts) -> Sequences:
        raise NotImplementedError

    def names(self) -> list[str]:
        """One per column of `to_vectors`."""
        raise NotImplementedError

    def outside_inputs(self) -> list[str]:
        """Fingerprints of the files that `fit` reads, so that the cache sees them change."""
        return []

    def transform(self, posts: Posts, form: Form) -> Inputs:
        return getattr(self, f"to_{form}")(posts)


def join_columns(blocks: list[Matrix]) -> Matrix:
    """Side by side; sparse if any block is."""
    if not any(sparse.issparse(block) for block in blocks):
        return np.hstack(blocks, dtype=np.float32)
    return sparse.hstack([*map(_as_sparse, blocks)], "csr", np.float32)


def _as_sparse(block: Matrix) -> sparse.csr_matrix:
    """SciPy's own conversion goes by way of coordinates, which is several times slower."""
    if sparse.issparse(block):
        return sparse.csr_matrix(block)
    rows, width = block.shape
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    values = block.astype(np.float32).ravel()
    full = sparse.csr_matrix((values, columns, width * np.arange(rows + 1)), block.shape)
    full.eliminate_zeros()
    return full


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
