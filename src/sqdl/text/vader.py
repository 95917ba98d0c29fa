"""VADER's lexicon and main rules (Hutto and Gilbert 2014), applied to whole batches."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from vaderSentiment import vaderSentiment as vader

from sqdl.components import Component
from sqdl.text.cleaning import shorten_repeats
from sqdl.text.tokenize import is_a, is_capitals
from sqdl.text.tokens import WORD, Tokens, lookup

# VADER reads an emoji by its Unicode name, which gives these nothing or the wrong sign.
_EMOJI_VALENCE = {
    **dict.fromkeys("❤♥💕💖💗💙💚💛💜🧡🖤😍🥰😘", 2.9),
    **dict.fromkeys("👍👏🙌👌💯🔥🤩", 1.8),
    **dict.fromkeys("🤬😡😠🖕🤮", -2.9),
    **dict.fromkeys("👎🙄😤😒😑🤦💩🤢", -1.8),
}


def emoji_names() -> dict[str, str]:
    return dict(vader.SentimentIntensityAnalyzer().emojis)


@dataclass
class Lexicon(Component, id="lexicon"):
    words: pl.Series
    valences: np.ndarray

    def valence(self, words: pl.Series) -> np.ndarray:
        """0 for a word that is not listed."""
        found = lookup(words, self.words)
        shortened = lookup(pl.select(shorten_repeats(pl.lit(words))).to_series(), self.words)
        return np.append(self.valences, np.float32(0))[np.where(found >= 0, found, shortened)]


@cache
def lexicon() -> Lexicon:
    analyzer = vader.SentimentIntensityAnalyzer()
    valence = {word.lower(): value for word, value in analyzer.lexicon.items()}
    for emoji, name in analyzer.emojis.items():
        if value := sum(valence.get(word, 0.0) for word in name.split()):
            valence.setdefault(emoji, value)
    valence |= _EMOJI_VALENCE
    return Lexicon(pl.Series(list(valence)), np.array(list(valence.values()), np.float32))


@dataclass
class Sentiment:
    valence: np.ndarray  # per token, after capitals, boosters, negation and "but"
    negated: np.ndarray  # per token
    compound: np.ndarray  # per post, from -1 to 1


def score(tokens: Tokens, lexicon: Lexicon) -> Sentiment:
    """Score tokens that still have their letter case."""
    lower = tokens.rename(tokens.per_word(WORD.str.to_lowercase().str.replace(r"^#(\w)", "$1")))
    valence = lexicon.valence(lower.words).take(lower.ids)
    direction = np.sign(valence)

    capitals = tokens.per_token(is_capitals())
    mixed_case = tokens.per_post(tokens.per_token(WORD.str.contains(r"\p{Ll}"))) > 0
    valence += direction * np.float32(vader.C_INCR) * (capitals & mixed_case[tokens.post])

    boost = lower.per_token(WORD.replace_strict(vader.BOOSTER_DICT, default=0.0).cast(pl.Float32))
    negates = lower.per_token(WORD.is_in([*vader.NEGATE, "no"]) | WORD.str.ends_with("n't"))
    continues = ~lower.per_token(is_a(r"[.,;:!?]+|but"))
    negated = np.zeros(len(valence), dtype=bool)
    same_clause = continues.copy()
    for back, weight in enumerate([1.0, 0.95, 0.9], start=1):
        same_clause &= tokens.shifted(continues, back)
        valence += direction * weight * tokens.shifted(boost, back) * same_clause
        negated |= tokens.shifted(negates, back) & same_clause
    valence[negated] *= vader.N_SCALAR

    buts = np.concatenate([[0], np.cumsum(lower.per_token(WORD == "but"))])
    scored = np.flatnonzero(valence)
    post = tokens.post[scored]
    at_start, at_end = buts[tokens.offsets[post]], buts[tokens.offsets[post + 1]]
    valence[scored] *= np.where(buts[scored] > at_start, 1.5, np.where(at_end > at_start, 0.5, 1))

    total = tokens.per_post(valence)
    exclamations = tokens.per_post(tokens.per_token(WORD == "!"))
    total = total + np.sign(total) * 0.292 * exclamations.clip(max=4)
    return Sentiment(valence, negated, total / np.sqrt(total**2 + 15))
