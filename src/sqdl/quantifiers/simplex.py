"""Find the shares whose mixture of class profiles best matches each sample.

Every classic quantifier minimises a convex sum of loss(mixture[k], target[k]) over the simplex,
so one batched active-set Newton method serves them all.
"""

from collections.abc import Callable
from operator import itruediv
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sqdl.evaluation.samples import block_cells
from sqdl.quantifiers.array_operations import NUMPY, TORCH, Array, Operations

TINY = 1e-12
_MAX_STEPS = 200
_CLOSE_ENOUGH = 1e-3  # of a Newton step, whose own error is about its square
# No loss here curves faster than the logarithm. Until some part of the mixture has lost this
# fraction, Newton's step is then sure to go downhill, and needs no line search.
_SAFE_FALL = 0.65
_FEW_TARGETS, _FEW_SAMPLES = 4_096, 64  # up to these numbers, NumPy is faster than torch


class Loss(NamedTuple):
    """Its second derivative by the mixture, and minus its first."""

    # Both take the mixture, the target, and the module `torch` or `numpy`.
    curvature: Callable[[Array, Array, Any], Array]
    # For a power or a logarithm, it is this number times the curvature and the mixture.
    fall: Callable[[Array, Array, Any], Array] | float
    is_quadratic: bool = False


# In turn: (m - t)² / 2, -t log m, -4 √(m t), and Topsøe's divergence. `itruediv` is `/=`.
SQUARED = Loss(lambda m, t, xp: xp.ones_like(m), lambda m, t, xp: t - m, True)
LIKELIHOOD = Loss(lambda m, t, xp: itruediv(t / m, m), 1.0)
HELLINGER = Loss(lambda m, t, xp: itruediv(xp.sqrt(t / m), m), 2.0)
TOPSOE = Loss(lambda m, t, xp: t / (m * (m + t)), lambda m, t, xp: xp.log((m + t) / (2 * m)))


def match(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """`profiles` are [classes, k] or, for likelihoods above zero, [classes, samples, k].

    `targets` are [samples, k]. Directions that the profiles cannot tell apart stay at `start`.
    """
    profiles = profiles.to(targets) + TINY if profiles.ndim == 2 else profiles
    start = start.to(targets)
    if targets.is_cpu and targets.numel() <= _FEW_TARGETS and targets.shape[0] <= _FEW_SAMPLES:
        with np.errstate(all="ignore"):
            shares = _solve(profiles.numpy(), targets.numpy(), loss, start.numpy(), NUMPY)
        return torch.from_numpy(shares)
    block = max(1, block_cells(targets) // max(targets.shape[1], len(start) ** 2))
    parts = targets.split(block)
    own = profiles.split(block, 1) if profiles.ndim == 3 else [profiles] * len(parts)
    return torch.cat([_solve(*pair, loss, start, TORCH) for pair in zip(own, parts, strict=True)])


def _solve(profiles: Array, targets: Array, loss: Loss, start: Array, ops: Operations) -> Array:
    """Shares are [classes, samples] here, since torch is slow along a short last axis."""
    xp, count = ops.library, len(targets)
    shares = start[:, None] + xp.zeros(count, dtype=targets.dtype, device=targets.device)
    result, unsolved = xp.empty_like(shares), xp.arange(count, device=targets.device)
    for _ in range(_MAX_STEPS):
        mixture = _mix(profiles, shares, ops)
        hessian = _hessian(profiles, loss.curvature(mixture, targets, xp))
        if callable(loss.fall):
            downhill = profiles @ loss.fall(mixture, targets, xp).T
        else:
            downhill = loss.fall * (hessian * shares).sum(1)
        step = _newton_step(shares, downhill, hessian, ops)
        # Relative to each share, since beside a barrier a tiny step is far from the last.
        kept = ops.positions(ops.least(_CLOSE_ENOUGH * shares - abs(step), 0) < -1e-10)
        # The largest fraction that a share would lose. The step stops where that one reaches zero.
        fall = -ops.least(step / ops.at_least(shares, TINY**3), 0)
        shortening = ops.at_least(fall, 1.0)
        # The mixture falls no further than some share does, so the others need no look.
        if not loss.is_quadratic and len(bold := ops.positions(fall > _SAFE_FALL)):
            change = _mix(_take(profiles, bold, ops), ops.take(step, 1, bold), ops)
            change /= ops.take(mixture, 0, bold)
            # Where the target is zero every loss is a straight line, and any fall is safe.
            change *= xp.sign(ops.take(targets, 0, bold))
            shortening[bold] = xp.maximum(shortening[bold], ops.least(change, 1) / -_SAFE_FALL)
        shares = shares + step / shortening
        shares *= shares > 1e-14
        if not len(kept):
            break
        if len(kept) < 0.75 * len(unsolved):
            result[:, unsolved] = shares
            shares, unsolved = ops.take(shares, 1, kept), unsolved[kept]
            profiles, targets = _take(profiles, kept, ops), ops.take(targets, 0, kept)
    result[:, unsolved] = shares
    return (result / result.sum(0)).T


def _mix(profiles: Array, shares: Array, ops: Operations) -> Array:
    return shares.T @ profiles if profiles.ndim == 2 else ops.weighted_sum(profiles, shares)


def _take(profiles: Array, samples: Array, ops: Operations) -> Array:
    return ops.take(profiles, 1, samples) if profiles.ndim == 3 else profiles


def _hessian(profiles: Array, curvature: Array) -> Array:
    """Return the second derivatives as [classes, classes, samples]."""
    classes = len(profiles)
    if profiles.ndim == 2:
        flat = (profiles[:, None] * profiles).reshape(classes**2, -1) @ curvature.T
    else:
        sums = (profiles * curvature).swapaxes(0, 1) @ profiles.swapaxes(0, 1).mT
        # `flatten` copies, which puts the samples next to each other in memory.
        flat = sums.reshape(-1, classes**2).T.flatten().reshape(classes**2, -1)
    # A slightly larger diagonal keeps it positive definite where profiles are alike.
    diagonal = flat[:: classes + 1]
    diagonal += 1e-9 * diagonal + TINY
    return flat.reshape(classes, classes, -1)


def _newton_step(shares: Array, downhill: Array, hessian: Array, ops: Operations) -> Array:
    """Return the step that keeps the sum at 1, and leaves at zero the shares that want to fall."""
    xp, classes = ops.library, len(shares)
    downhill = downhill - (shares * downhill).sum(0)
    system = xp.concatenate([hessian, downhill[:, None], xp.ones_like(downhill)[:, None]], 1)
    if xp.count_nonzero(shares) == classes * shares.shape[1]:
        return _step_with_constant_sum(system, ops)
    at_zero = shares == 0
    free = ~at_zero | (downhill > 0)
    diagonal = xp.arange(classes, device=shares.device)
    for _ in range(classes):
        # A share that is held gets the equation: its step is 0.
        held = system * free[:, None]
        held[:, :classes] *= free
        held[diagonal, diagonal] += ~free
        step = _step_with_constant_sum(held, ops)
        blocked = at_zero & (step < 0)
        if not xp.count_nonzero(blocked):
            break
        free &= ~blocked
    return step


def _step_with_constant_sum(system: Array, ops: Operations) -> Array:
    """Solve [Hessian | downhill | ones], and combine the two solutions so that they sum to 0."""
    solutions = ops.solve(system)
    totals = solutions.sum(0)
    step = solutions[:, 0] - solutions[:, 1] * (totals[0] / totals[1])
    return ops.library.where(ops.library.isfinite(step), step, 0.0)
