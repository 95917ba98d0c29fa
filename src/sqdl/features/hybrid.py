"""TF-IDF with VADER's signals: the default, which needs no download."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sqdl.components import saved
from sqdl.errors import require_range
from sqdl.features.base import MANY_GROUPS, English, Matrix, join_columns
from sqdl.features.counts import Counts
from sqdl.features.topic_words import spread_over_groups
from sqdl.text import vader
from sqdl.text.posts import Posts
from sqdl.text.sentences import split_long_posts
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
_BALANCE_SIGNALS = ["mixed valence", "no valence", "one-sided valence"]


@dataclass
class Hybrid(Counts, id="hybrid"):
    longest: int = 2
    tfidf: bool = True
    lexicon_weight: float = 0.3
    balance_signals: bool = False  # whether praise and blame are both there, or neither is
    long_post: int | None = None  # with more tokens, a post is the mean of its sentences
    english_only: bool = False  # refuse posts in another language

    forms = ("vectors",)

    spread_: np.ndarray = saved()
    lexicon_: vader.Lexicon = saved()
    strong_valence: float = saved(2.3)
    plain_sentence: float = saved(0.3)  # its weight; VADER's compound score adds up to 1

    def __post_init__(self) -> None:
        if self.long_post is not None:
            require_range("features.long_post", self.long_post, 0)

    @property
    def english(self) -> English:
        return English.REQUIRED if self.english_only else English.HELPS

    def fit(self, posts: Posts, seed: int) -> None:
        super().fit(posts, seed)
        self.lexicon_ = vader.lexicon()
        self.spread_ = np.ones(len(self.terms_.idf_), dtype=np.float32)
        if posts.groups is not None and posts.groups.max() + 1 >= MANY_GROUPS:
            self.spread_ = spread_over_groups(super().to_vectors(posts), posts.groups)

    def to_vectors(self, posts: Posts) -> Matrix:
        if self.long_post is None or posts.tokens.lengths.max(initial=0) <= self.long_post:
            return self._vectors(posts.tokens)[0]
        # Read whole, a long post adds up every word's slight lean and becomes sure of it.
        sentences, first = split_long_posts(posts.tokens, self.long_post)
        vectors, compound = self._vectors(sentences)
        return _weighted_means(vectors, self.plain_sentence + np.abs(compound), first)

    def names(self) -> list[str]:
        signals = _SIGNALS + _BALANCE_SIGNALS * self.balance_signals
        return [*super().names(), *(f"VADER {signal}" for signal in signals)]

    def _vectors(self, tokens: Tokens) -> tuple[Matrix, np.ndarray]:
        """With VADER's compound scores."""
        terms = self._term_vectors(tokens)
        terms.data *= self.spread_[terms.indices]
        sentiment = vader.score(tokens, self.lexicon_)
        signals = _signals(tokens, sentiment, self.strong_valence)
        if self.balance_signals:
            signals = np.column_stack([signals, *_balance(signals)])
        return join_columns([terms, self.lexicon_weight * signals]), sentiment.compound


def _weighted_means(vectors: Matrix, weights: np.ndarray, first: np.ndarray) -> Matrix:
    """Of each run of rows."""
    weights = weights / np.repeat(np.add.reduceat(weights, first[:-1]), np.diff(first))
    vectors.data *= np.repeat(weights.astype(np.float32), np.diff(vectors.indptr))
    shape = len(first) - 1, vectors.shape[1]
    means = sparse.csr_matrix((vectors.data, vectors.indices, vectors.indptr[first]), shape)
    means.sum_duplicates()
    return means


def _balance(signals: np.ndarray) -> list[np.ndarray]:
    """A neutral post may be mixed or plain, which no sum of the other signals can express."""
    praise, blame = (signals[:, _SIGNALS.index(f"{s} valence")] for s in ("positive", "negative"))
    return [np.minimum(praise, blame), praise + blame == 0, np.abs(praise - blame)]


def _signals(tokens: Tokens, sentiment: vader.Sentiment, strong: float) -> np.ndarray:
    """Never negative, so that naive Bayes and chi-squared can use them."""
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
