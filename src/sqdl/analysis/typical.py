"""Posts that stand for a class: surely of it, and in the words that its other posts use."""

import numpy as np

from sqdl.analysis.phrases import Phrases, is_cluttered, readable
from sqdl.analysis.shares import Shares

_READ, _SHOWN, _LENGTH = 5_000, 3, 280


def typical_posts(shares: Shares) -> list[list[tuple[int, str]]]:
    """For each class, some rows of the table with their texts, each on other subjects."""
    table = shares.analysis.table
    counted = np.flatnonzero(table.is_counted)
    posts = np.sort(
        np.random.default_rng(0).choice(counted, min(len(counted), _READ), replace=False)
    )
    posts = posts[np.sort(np.unique(table.scored.texts[posts], return_index=True)[1])]
    texts, probabilities = table.texts[posts], shares.analysis.probabilities(posts)
    matrix = Phrases(texts, np.zeros(len(posts), int), [], None).matrix
    plainness, found = 1 - is_cluttered(texts) / 2, []
    for column, sureness in enumerate(probabilities.T):
        own = np.flatnonzero(probabilities.argmax(1) == column)
        own = (
            own[sureness[own] >= np.quantile(sureness[own], 0.75)] if len(own) > 4 * _SHOWN else own
        )
        phrases = matrix[own]
        usualness = np.log1p(matrix.T @ sureness)
        chosen: list[int] = []
        for _ in range(min(_SHOWN, len(own))):
            score = (1 + phrases @ usualness) / np.sqrt(phrases.getnnz(1) + 3) * sureness[own] ** 2
            score *= plainness[own]
            score[chosen] = -1
            chosen.append(int(score.argmax()))
            usualness[phrases[chosen[-1]].indices] = 0
        found.append([(int(posts[at]), readable(texts[int(at)], _LENGTH)) for at in own[chosen]])
    return found
