"""The few operations that torch and NumPy spell differently, so that one solver runs on both.

Torch is for large batches and GPUs. On a few numbers NumPy is several times faster, since what
counts there is the cost of starting an operation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Array = Any  # a tensor or a NumPy array


class Operations(NamedTuple):
    library: Any  # for the functions that both have under one name
    least: Callable[[Array, int], Array]  # along an axis
    at_least: Callable[[Array, float], Array]
    positions: Callable[[Array], Array]  # of the true values
    take: Callable[[Array, int, Array], Array]  # along an axis
    # From [classes, samples, k] and [classes, samples], the sum of products as [samples, k].
    weighted_sum: Callable[[Array, Array], Array]
    # From [matrix | right sides] as [rows, columns, samples], the solutions in the same layout.
    solve: Callable[[Array], Array]


def _weighted_sum(profiles: Tensor, shares: Tensor) -> Tensor:
    total = profiles[0] * shares[0, :, None]
    for profile, share in zip(profiles[1:], shares[1:], strict=True):
        total.addcmul_(profile, share[:, None])
    return total


def _eliminate(system: Tensor) -> Tensor:
    """Solve for all samples at once; LAPACK would take them one by one.

    The matrices are positive definite, so no pivot needs choosing.
    """
    for at in range(len(system)):
        row = system[at, at + 1 :] / system[at, at]
        system[:, at + 1 :].addcmul_(system[:, at, None], row, value=-1)
        system[at, at + 1 :] = row
    return system[:, len(system) :]


def _solve_each(system: np.ndarray) -> np.ndarray:
    each, size = system.transpose(2, 0, 1), len(system)
    return np.linalg.solve(each[:, :, :size], each[:, :, size:]).transpose(1, 2, 0)


TORCH = Operations(
    library=torch,
    least=torch.amin,
    at_least=torch.clamp_min,
    positions=lambda mask: mask.nonzero().flatten(),
    take=torch.index_select,
    weighted_sum=_weighted_sum,
    solve=_eliminate,
)
NUMPY = Operations(
    library=np,
    least=np.minimum.reduce,
    at_least=np.maximum,
    positions=lambda mask: mask.nonzero()[0],
    take=lambda values, axis, positions: values.take(positions, axis),
    weighted_sum=lambda profiles, shares: np.add.reduce(profiles * shares[:, :, None]),
    solve=_solve_each,
)
