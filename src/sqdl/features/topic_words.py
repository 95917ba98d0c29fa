"""A word confined to one group names its topic, and says nothing about the next topic."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sqdl.features.base import UNKNOWN, Sequences


def spread_over_groups(terms: sparse.csr_matrix, groups: np.ndarray) -> np.ndarray:
    """The chance that two posts with a term lie in different groups."""
    membership = sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    per_group = membership @ terms.sign()
    total = np.asarray(per_group.sum(axis=0)).ravel()
    same_group = np.asarray(per_group.power(2).sum(axis=0)).ravel() - total
    return (1 - same_group / np.maximum(total * (total - 1), 1)).astype(np.float32)


def hide_topic_words(posts: Sequences, groups: np.ndarray, rng: np.random.Generator) -> Sequences:
    """Make each token an unknown word, the more likely the less it is spread over the groups."""
    words = posts.ids if posts.vector_rows is None else posts.vector_rows
    counts = sparse.csr_matrix((np.ones(len(words), np.float32), words, posts.offsets), copy=True)
    counts.sum_duplicates()
    hidden = rng.random(len(words), np.float32) >= spread_over_groups(counts, groups)[words]
    posts = replace(posts, ids=np.where(hidden, UNKNOWN, posts.ids))
    if posts.vectors is None:
        return posts
    rows = np.where(hidden, len(posts.vectors), words)
    return replace(posts, vector_rows=rows, vectors=np.pad(posts.vectors, ((0, 1), (0, 0))))
