"""Find the shares whose mixture of class profiles best matches each sample.

Every classic quantifier minimises a convex sum of loss(mixture[k], target[k]) over the simplex,
so one batched active-set Newton method serves them all.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sqdl.evaluation.samples import block_cells

TINY = 1e-12
_MAX_STEPS = 200
_CLOSE_ENOUGH = 1e-3  # of a Newton step, whose own error is about its square
# No loss here curves faster than the logarithm. Until some part of the mixture has lost this
# fraction, Newton's step is then sure to go downhill, and needs no line search.
_SAFE_FALL = 0.65


class Loss(NamedTuple):
    """Its second derivative by the mixture, and minus its first."""

    curvature: Callable[[Tensor, Tensor], Tensor]
    # For a power or a logarithm, it is this number times the curvature and the mixture.
    fall: Callable[[Tensor, Tensor], Tensor] | float
    is_quadratic: bool = False


SQUARED = Loss(lambda m, t: torch.ones_like(m), lambda m, t: t - m, True)  # (m - t)² / 2
LIKELIHOOD = Loss(lambda m, t: (t / m).div_(m), 1.0)  # -t log m
HELLINGER = Loss(lambda m, t: (t / m).sqrt_().div_(m), 2.0)  # -4 √(m t)
TOPSOE = Loss(lambda m, t: t / (m * (m + t)), lambda m, t: ((m + t) / (2 * m)).log())


def match(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """`profiles` are [classes, k] or, for likelihoods above zero, [classes, samples, k].

    `targets` are [samples, k]. Directions that the profiles cannot tell apart stay at `start`.
    """
    profiles = profiles.to(targets) + TINY if profiles.ndim == 2 else profiles
    start = start.to(targets)
    block = max(1, block_cells(targets) // max(targets.shape[1], len(start) ** 2))
    parts = targets.split(block)
    own = profiles.split(block, 1) if profiles.ndim == 3 else [profiles] * len(parts)
    return torch.cat([_solve(*pair, loss, start) for pair in zip(own, parts, strict=True)])


def _solve(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """Shares are [classes, samples] here, since torch is slow along a short last axis."""
    result = start[:, None].repeat(1, len(targets))
    shares, unsolved = result.clone(), torch.arange(len(targets), device=targets.device)
    for _ in range(_MAX_STEPS):
        mixture = _mix(profiles, shares)
        hessian = _hessian(profiles, loss.curvature(mixture, targets))
        if callable(loss.fall):
            downhill = profiles @ loss.fall(mixture, targets).T
        else:
            downhill = loss.fall * (hessian * shares).sum(1)
        step = _newton_step(shares, downhill, hessian)
        # Relative to each share, since beside a barrier a tiny step is far from the last.
        going_on = (step.abs() - _CLOSE_ENOUGH * shares).amax(0) > 1e-10
        length = torch.where(step < 0, shares / -step, 1).amin(0).clamp(max=1)
        if not loss.is_quadratic:
            # The mixture falls no further than some share does, so the others need no look.
            bold = ((step + _SAFE_FALL * shares).amin(0) < 0).nonzero().flatten()
            change = _mix(_take(profiles, bold), step[:, bold]).div_(mixture.index_select(0, bold))
            # Where the target is zero every loss is a straight line, and any fall is safe.
            worst = change.mul_(targets.index_select(0, bold).sign_()).amin(1)
            length[bold] = length[bold].minimum(_SAFE_FALL / (-worst).clamp(min=TINY))
        shares = torch.addcmul(shares, step, length)
        shares *= shares > 1e-14
        result.index_copy_(1, unsolved, shares)
        kept = going_on.nonzero().flatten()
        if not len(kept):
            break
        if len(kept) < 0.75 * len(unsolved):
            shares, unsolved = shares[:, kept], unsolved[kept]
            profiles, targets = _take(profiles, kept), targets.index_select(0, kept)
    return (result / result.sum(0)).T


def _mix(profiles: Tensor, shares: Tensor) -> Tensor:
    if profiles.ndim == 2:
        return shares.T @ profiles
    mixture = profiles[0] * shares[0, :, None]
    for profile, share in zip(profiles[1:], shares[1:], strict=True):
        mixture.addcmul_(profile, share[:, None])
    return mixture


def _take(profiles: Tensor, samples: Tensor) -> Tensor:
    return profiles.index_select(1, samples) if profiles.ndim == 3 else profiles


def _hessian(profiles: Tensor, curvature: Tensor) -> Tensor:
    """As [classes, classes, samples]."""
    if profiles.ndim == 2:
        products = (profiles[:, None] * profiles).flatten(0, 1)
        return (products @ curvature.T).unflatten(0, (len(profiles), -1))
    sums = (profiles * curvature).transpose(0, 1) @ profiles.permute(1, 2, 0)
    return sums.permute(1, 2, 0).contiguous()


def _newton_step(shares: Tensor, downhill: Tensor, hessian: Tensor) -> Tensor:
    """The step that keeps the sum at 1, and leaves at zero the shares that want to go below."""
    downhill = downhill - (shares * downhill).sum(0)
    free = ((shares > 0) | (downhill > 0)).to(shares.dtype)
    hessian.diagonal().mul_(1 + 1e-9).add_(TINY)
    for _ in shares:
        system = torch.cat([hessian * free, downhill[:, None], free[:, None]], 1) * free[:, None]
        system.diagonal().add_(1 - free.T)
        along, across = _eliminate(system).unbind(1)
        step = along - across * (along.sum(0) / across.sum(0))
        blocked = (shares == 0) & (step < 0)
        if not blocked.any():
            break
        free *= ~blocked
    return step.nan_to_num(0, 0, 0)


def _eliminate(system: Tensor) -> Tensor:
    """Solve [matrix | right sides] for all samples at once; LAPACK would take them one by one.

    The matrices are positive definite, so no pivot needs choosing.
    """
    for at in range(len(system)):
        row = system[at, at + 1 :] / system[at, at]
        system[:, at + 1 :].addcmul_(system[:, at, None], row, value=-1)
        system[at, at + 1 :] = row
    return system[:, len(system) :]
