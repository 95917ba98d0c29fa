"""Summarise many samples' results as a curve, for plots."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray  # the standard deviation among the samples of a bin


def binned(x: np.ndarray, y: np.ndarray, bins: int) -> Curve:
    """Return the mean of `y` in bins of `x` that hold equally many samples."""
    parts = np.array_split(x.argsort(kind="stable"), min(bins, len(x)))
    return Curve(*np.transpose([(x[rows].mean(), y[rows].mean(), y[rows].std()) for rows in parts]))
