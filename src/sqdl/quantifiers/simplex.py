"""Find the shares whose mixture of class profiles best matches each sample.

Every classic quantifier minimises a convex sum of loss(mixture[k], target[k]) over the simplex,
so one batched active-set Newton method serves them all.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sqdl.evaluation.samples import BLOCK_CELLS

_TINY = 1e-12
_MAX_STEPS = 200
_CLOSE_ENOUGH = 1e-4  # of a Newton step, whose own error is about its square
# No loss here curves faster than the logarithm. Until some part of the mixture has lost this
# fraction, Newton's step is then sure to go downhill, and needs no line search.
_SAFE_FALL = 0.65


class Loss(NamedTuple):
    fall_and_curvature: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # -1st, 2nd derivative
    is_quadratic: bool = False


def _likelihood_terms(mixture: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    ratio = weights / mixture
    return ratio, ratio / mixture


def _hellinger_terms(mixture: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    root = (target / mixture).sqrt_()
    return root, (root / mixture).div_(2)


SQUARED = Loss(lambda m, t: (t - m, torch.ones_like(m)), is_quadratic=True)  # (m - t)² / 2
LIKELIHOOD = Loss(_likelihood_terms)  # -t log m
HELLINGER = Loss(_hellinger_terms)  # -2 √(m t)
TOPSOE = Loss(lambda m, t: (((m + t) / (2 * m)).log(), t / (m * (m + t))))


def match(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """`profiles` are [classes, k] or [classes, samples, k], and `targets` [samples, k].

    Directions that the profiles cannot tell apart stay at `start`.
    """
    profiles, start = profiles.to(targets) + _TINY, start.to(targets)
    block = max(1, BLOCK_CELLS // max(targets.shape[1], len(start) ** 2))
    parts = targets.split(block)
    own = profiles.split(block, 1) if profiles.ndim == 3 else [profiles] * len(parts)
    return torch.cat([_solve(*pair, loss, start) for pair in zip(own, parts, strict=True)])


def _solve(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """Shares are [classes, samples] here, since torch is slow along a short last axis."""
    result = start[:, None].repeat(1, len(targets))
    shares, unsolved = result.clone(), torch.arange(len(targets), device=targets.device)
    mixture = _mix(profiles, shares)
    for _ in range(_MAX_STEPS):
        terms = loss.fall_and_curvature(mixture, targets)
        step = _newton_step(shares, *_derivatives(profiles, *terms))
        # Relative to each share, since beside a barrier a tiny step is far from the last.
        going_on = (step.abs() - _CLOSE_ENOUGH * shares).amax(0) > 1e-10
        length = torch.where(step < 0, shares / -step, 1).amin(0).clamp(max=1)
        if not loss.is_quadratic:
            # Where the target is zero every loss is a straight line, and any fall is safe.
            change = _mix(profiles, step).div_(mixture).mul_(targets.sign())
            length = length.minimum(_SAFE_FALL / (-change.amin(1)).clamp(min=_TINY))
        shares = torch.addcmul(shares, step, length)
        shares *= shares > 1e-14
        result.index_copy_(1, unsolved, shares)
        kept = going_on.nonzero().flatten()
        if not len(kept):
            break
        if len(kept) < 0.75 * len(unsolved):
            shares, unsolved, targets = shares[:, kept], unsolved[kept], targets[kept]
            profiles = profiles.index_select(1, kept) if profiles.ndim == 3 else profiles
        mixture = _mix(profiles, shares)
    return (result / result.sum(0)).T


def _mix(profiles: Tensor, shares: Tensor) -> Tensor:
    if profiles.ndim == 2:
        return shares.T @ profiles
    mixture = profiles[0] * shares[0, :, None]
    for profile, share in zip(profiles[1:], shares[1:], strict=True):
        mixture.addcmul_(profile, share[:, None])
    return mixture


def _derivatives(profiles: Tensor, fall: Tensor, curvature: Tensor) -> tuple[Tensor, Tensor]:
    """The way downhill as [classes, samples], and the Hessian as [classes, classes, samples]."""
    if profiles.ndim == 2:
        products = (profiles[:, None] * profiles).flatten(0, 1)
        return profiles @ fall.T, (products @ curvature.T).unflatten(0, (len(profiles), -1))
    terms = profiles.new_empty(len(profiles) + 1, *fall.shape)
    terms[0] = fall
    torch.mul(profiles, curvature, out=terms[1:])
    sums = (terms.transpose(0, 1) @ profiles.permute(1, 2, 0)).permute(1, 2, 0).contiguous()
    return sums[0], sums[1:]


def _newton_step(shares: Tensor, downhill: Tensor, hessian: Tensor) -> Tensor:
    """The step that keeps the sum at 1, and leaves at zero the shares that want to go below."""
    downhill = downhill - (shares * downhill).sum(0)
    free = ((shares > 0) | (downhill > 0)).to(shares.dtype)
    hessian.diagonal().mul_(1 + 1e-9).add_(_TINY)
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
