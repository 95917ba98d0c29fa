"""Split posts into words, links, mentions, hashtags, emoticons, emoji and punctuation."""

import polars as pl

from sqdl.text.tokens import WORD, Tokens

LINK = r"(?i:https?://|www\.|pic\.twitter\.com/)\S+"
MENTION = r"@\w+"
HASHTAG = r"#\w+"
NUMBER = r"\d+(?:[.,:]\d+)*\b"
HAPPY = r"[:;=][-'o^]?(?:[)\]}*]+|[DPp]+\b)|\(-?[:;=]|<3+\b|\^_*\^|\b[xX]D+\b"
SAD = r"[:;=][-'o^]?(?:[(\[{/\\|]+|[Ss]\b)|\)'?-?:$|</3|-_+-|\bT_T\b|>[._]<"
EMOJI = r"\p{Extended_Pictographic}"
_TOKEN = "|".join([LINK, MENTION, HASHTAG, HAPPY, SAD, NUMBER, r"\w+(?:'\w+)*", r"\.{2,}", r"\S"])
SAME_MEANING = {
    **dict.fromkeys("’‘`´", "'"),
    **dict.fromkeys(["“", "”", "&quot;"], '"'),
    # Variation selectors, joiners and skin tones would hide an emoji from the lexicon.
    **dict.fromkeys("\ufe0f\u200b\u200d\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff", ""),
    "…": "...",
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&#39;": "'",
}


def tokenize(texts: pl.Series) -> Tokens:
    """Tokens with their letter case kept."""
    # Most space-separated pieces recur, so the costly patterns see each only once.
    pieces = Tokens.from_lists(texts.str.split(" "))
    normal = WORD.str.replace_many(SAME_MEANING).str.normalize("NFKC")
    return pieces.expand(pieces.per_word(normal.str.extract_all(_TOKEN)))


def is_a(pattern: str) -> pl.Expr:
    """Whether the whole word matches."""
    return WORD.str.contains(f"^(?:{pattern})$")


def is_capitals() -> pl.Expr:
    return is_a(r"\p{Lu}[\p{Lu}']+")
