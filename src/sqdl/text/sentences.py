"""Cut long posts into sentences."""

import numpy as np

from sqdl.text.tokenize import is_a
from sqdl.text.tokens import Tokens


def split_long_posts(tokens: Tokens, longest: int) -> tuple[Tokens, np.ndarray]:
    """Each sentence of a post with over `longest` tokens as a post of its own.

    Post `i` becomes the parts from `first[i]` up to `first[i + 1]`; `first` is returned too.
    """
    ends = tokens.per_token(is_a(r"[.!?]+"))
    after_end = np.flatnonzero(ends[:-1] & ~ends[1:]) + 1
    post = tokens.post[after_end]
    inside = (tokens.lengths[post] > longest) & (after_end > tokens.offsets[post])
    cuts = after_end[inside]
    offsets = np.insert(tokens.offsets, post[inside] + 1, cuts)
    first = np.arange(len(tokens) + 1) + np.searchsorted(cuts, tokens.offsets)
    return Tokens(tokens.words, tokens.ids, offsets), first
