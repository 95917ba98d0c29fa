"""TF-IDF with VADER's signals: the default, which needs no download."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sqdl.components import saved
from sqdl.features.base import MANY_GROUPS, English, Matrix, join_columns
from sqdl.features.counts import Counts
from sqdl.text import vader
from sqdl.text.posts import Posts
from sqdl.text.tokens import Tokens

_SIGNALS = [
    "positive compound",
    "negative compound",
    "positive valence",
    "negative valence",
    "positive words",
    "negative words",
    "strongly positive words",
    "strongly negative words",
    "negated words",
]


@dataclass
class Hybrid(Counts, id="hybrid"):
    longest: int = 2
    tfidf: bool = True
    lexicon_weight: float = 0.3

    forms = ("vectors",)

    spread_: np.ndarray = saved()
    lexicon_: vader.Lexicon = saved()
    strong_valence: float = saved(2.3)

    @property
    def english(self) -> English:
        return English.HELPS

    def fit(self, posts: Posts, seed: int) -> None:
        super().fit(posts, seed)
        self.lexicon_ = vader.lexicon()
        self.spread_ = np.ones(len(self.terms_.idf_), dtype=np.float32)
        if posts.groups is not None and posts.groups.max() + 1 >= MANY_GROUPS:
            self.spread_ = _spread(super().to_vectors(posts), posts.groups)

    def to_vectors(self, posts: Posts) -> Matrix:
        terms = super().to_vectors(posts)
        terms.data *= self.spread_[terms.indices]
        signals = _signals(posts.tokens, self.lexicon_, self.strong_valence)
        return join_columns([terms, self.lexicon_weight * signals])

    def names(self) -> list[str]:
        return [*super().names(), *(f"VADER {signal}" for signal in _SIGNALS)]


def _signals(tokens: Tokens, lexicon: vader.Lexicon, strong: float) -> np.ndarray:
    """Never negative, so that naive Bayes and chi-squared can use them."""
    sentiment = vader.score(tokens, lexicon)
    scored = np.flatnonzero(sentiment.valence)
    valence, post = sentiment.valence[scored], tokens.post[scored]
    amounts = [
        valence.clip(min=0),
        -valence.clip(max=0),
        valence > 0,
        valence < 0,
        valence > strong,
        valence < -strong,
    ]
    totals = [np.log1p(np.bincount(post, amount, len(tokens))) for amount in amounts]
    negated = np.log1p(np.bincount(tokens.post[sentiment.negated], minlength=len(tokens))) / 2
    compound = sentiment.compound
    return np.column_stack([compound.clip(min=0), -compound.clip(max=0), *totals, negated])


def _spread(terms: sparse.csr_matrix, groups: np.ndarray) -> np.ndarray:
    """The chance that two posts with a term lie in different groups.

    A term confined to one group names its topic, and says nothing about the next topic.
    """
    membership = sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    per_group = membership @ terms.sign()
    total = np.asarray(per_group.sum(axis=0)).ravel()
    same_group = np.asarray(per_group.power(2).sum(axis=0)).ravel() - total
    return (1 - same_group / np.maximum(total * (total - 1), 1)).astype(np.float32)
