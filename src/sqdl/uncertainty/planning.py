"""Choose units to label: at random, with known chances, and where a label says most."""

import numpy as np

from sqdl.uncertainty.words import WordVectors

_SORTING_COMPONENTS = 10
_EVEN_PART = 0.15  # of the draw, which ignores the model and so finds where it is sure and wrong
_TOTAL_IMPORTANCE = 0.2  # of the file's total, beside that of the groups' shares


def audit_sizes(probabilities: np.ndarray, weights: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return numbers that the units' chances should be in proportion to.

    Within a group that is a unit's weight times its Fisher information, 1 - Σp². Every group is
    reported, so all get about as many labels, and one that dominates the file gets more: the
    compromise allocation of Kish (1988).
    """
    group = np.unique(group, return_inverse=True)[1]
    information = 1 - np.square(probabilities, dtype=float).sum(1) + 1e-9
    mean_information = np.bincount(group, information) / np.bincount(group)
    worth = _EVEN_PART + (1 - _EVEN_PART) * information / mean_information[group]
    # A heavy text is worth a label however sure the model is, as it may be wrong about all copies.
    sizes = weights * np.maximum(worth, 1 - np.median(weights) / weights)
    group_weights = np.bincount(group, weights)
    allocation = np.hypot(1, _TOTAL_IMPORTANCE * group_weights / group_weights.mean())
    return sizes * (allocation / np.bincount(group, sizes))[group]


def by_words(words: WordVectors) -> np.ndarray:
    """Return a key from 0 to 1 that sorts posts with like words together.

    Its binary digits say on which side of each leading component a post lies.
    """
    leading = np.argsort(-words.variances)[:_SORTING_COMPONENTS]
    sides = words @ np.eye(words.shape[1], dtype=np.float32)[:, leading] > 0
    return sides @ 0.5 ** np.arange(1, len(leading) + 1)


def chances(sizes: np.ndarray, stratum: np.ndarray, count: int) -> np.ndarray:
    """Return chances in proportion to `sizes`, at most 1, with a sum of `count` in a stratum."""
    certain = np.bincount(stratum)[stratum] <= count
    while True:
        left = count - np.bincount(stratum, certain)
        scale = left / np.bincount(stratum, sizes * ~certain).clip(min=1e-100)
        found = np.where(certain, 1, sizes * scale[stratum])
        if found.max() <= 1:
            return found
        certain |= found > 1


def systematic(chances: np.ndarray, stratum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lay the chances end to end, and take every whole step from a random start."""
    start = rng.uniform(1e-6, 1 - 1e-6, stratum.max() + 1)[stratum]
    ends = chances.cumsum()
    return np.floor(ends + start) > np.floor(np.append(0, ends[:-1]) + start)
