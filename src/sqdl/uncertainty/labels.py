"""What labels say about a file's posts."""

from typing import NamedTuple

import numpy as np


class RandomLabels(NamedTuple):
    """The labels of random samples, which therefore also speak of other posts."""

    units: np.ndarray
    stands_for: np.ndarray  # posts for each one drawn, in its part of the sample
    sheets: np.ndarray  # labels of one sheet share any fault of that sample
    gaps: np.ndarray  # how many drawn posts its sheet passed over for each that it labelled
    drifted: np.ndarray  # whether it was drawn from other posts than these


class Labels(NamedTuple):
    """An answer is a row of class shares. One more column than classes means irrelevant."""

    answers: np.ndarray
    of_unit: np.ndarray  # a row of `answers`, or -1
    random: RandomLabels | None = None
