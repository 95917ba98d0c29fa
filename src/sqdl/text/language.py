"""Tell whether a corpus is English, so that English-only features never pass for useful."""

import polars as pl

from sqdl.text import vader
from sqdl.text.tokenize import tokenize
from sqdl.text.tokens import WORD

# Words that other languages in Latin letters rarely have.
_ENGLISH = (
    "the and of to is it you that this with for my have are not but be they at from what just"
)
_ENOUGH_WORDS = 100  # to judge by


def looks_english(texts: pl.Series) -> bool:
    tokens = tokenize(texts.gather_every(max(1, len(texts) // 2_000)).str.to_lowercase())
    has_valence = pl.Series(vader.lexicon().valence(tokens.words) != 0)
    english = WORD.is_in(_ENGLISH.split()) | (has_valence & WORD.str.contains("^[a-z]{4,}$"))
    words = tokens.per_token(WORD.str.contains(r"^\p{L}") & ~WORD.str.contains("/")).sum()
    return bool(words < _ENOUGH_WORDS or tokens.per_token(english).sum() >= 0.08 * words)
