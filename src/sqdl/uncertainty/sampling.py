"""Draw units with known chances, evenly along the order that they are given in."""

import numpy as np


def chances(sizes: np.ndarray, stratum: np.ndarray, count: int) -> np.ndarray:
    """In proportion to `sizes`, but at most 1, and adding up to `count` in each stratum."""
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


def by_score(probabilities: np.ndarray, group: np.ndarray | int = 0) -> np.ndarray:
    """A key that sorts posts by group, then by class, then by sureness."""
    return group * probabilities.shape[1] + probabilities.argmax(1) + probabilities.max(1) / 2.0
