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


class Loss(NamedTuple):
    value: Callable[[Tensor, Tensor], Tensor]
    slope_and_curvature: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def _likelihood_terms(mixture: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    ratio = weights / mixture
    return -ratio, ratio / mixture


def _hellinger_terms(mixture: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    root = (target / mixture).sqrt_()
    return -root / 2, root.div_(4 * mixture)


SQUARED = Loss(lambda m, t: (m - t) ** 2 / 2, lambda m, t: (m - t, torch.ones_like(m)))
LIKELIHOOD = Loss(lambda m, weights: -weights * m.log(), _likelihood_terms)
HELLINGER = Loss(lambda m, t: -(m * t).sqrt_(), _hellinger_terms)
TOPSOE = Loss(
    lambda m, t: m * (2 * m / (m + t)).log() + torch.xlogy(t, 2 * t / (m + t)),
    lambda m, t: ((2 * m / (m + t)).log(), t / (m * (m + t))),
)


def match(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    """`profiles` are [classes, k] or [samples, classes, k], and `targets` [samples, k].

    Directions that the profiles cannot tell apart stay at `start`.
    """
    profiles, start = profiles.to(targets) + _TINY, start.to(targets)
    block = max(1, BLOCK_CELLS // max(targets.shape[1], len(start) ** 2))
    parts = targets.split(block)
    own = profiles.split(block) if profiles.ndim == 3 else [profiles] * len(parts)
    return torch.cat([_solve(*pair, loss, start) for pair in zip(own, parts, strict=True)])


def _solve(profiles: Tensor, targets: Tensor, loss: Loss, start: Tensor) -> Tensor:
    result = start.repeat(len(targets), 1)
    shares, unsolved = result.clone(), torch.arange(len(targets), device=targets.device)
    mixture = _mix(profiles, shares)
    value = loss.value(mixture, targets).sum(1)
    for _ in range(_MAX_STEPS):
        slope, curvature = loss.slope_and_curvature(mixture, targets)
        gradient, hessian = _derivatives(profiles, slope, curvature)
        step = _newton_step(shares, gradient, hessian)
        room = torch.where(step < 0, shares / -step, torch.inf).amin(1, keepdim=True)
        allowed = step * room.clamp(max=1)
        moved, mixture, value = _line_search(profiles, targets, loss, shares, value, allowed)
        stuck = (moved == shares).all(1)
        shares = moved
        result[unsolved] = shares
        # Relative to each share, since beside a barrier a tiny step is far from the last.
        going_on = (step.abs() > _CLOSE_ENOUGH * shares + 1e-10).any(1) & ~stuck
        if not going_on.any():
            break
        if going_on.double().mean() < 0.75:
            kept = going_on.nonzero().flatten()
            shares, unsolved, targets, mixture, value = (
                part.index_select(0, kept) for part in (shares, unsolved, targets, mixture, value)
            )
            profiles = profiles.index_select(0, kept) if profiles.ndim == 3 else profiles
    return result / result.sum(1, keepdim=True)


def _mix(profiles: Tensor, shares: Tensor) -> Tensor:
    return shares @ profiles if profiles.ndim == 2 else (shares[:, None] @ profiles)[:, 0]


def _derivatives(profiles: Tensor, slope: Tensor, curvature: Tensor) -> tuple[Tensor, Tensor]:
    if profiles.ndim == 3:
        gradient = (slope[:, None] @ profiles.mT)[:, 0]
        return gradient, (profiles * curvature[:, None]) @ profiles.mT
    products = (profiles[:, None] * profiles).flatten(0, 1)
    return slope @ profiles.T, (curvature @ products.T).unflatten(1, (len(profiles), -1))


def _newton_step(shares: Tensor, gradient: Tensor, hessian: Tensor) -> Tensor:
    """The step that keeps the sum at 1, and leaves at zero the shares that want to go below."""
    gradient = gradient - (shares * gradient).sum(1, keepdim=True)
    free = (shares > 0) | (gradient < 0)
    diagonal = hessian.diagonal(dim1=1, dim2=2)
    diagonal += diagonal * 1e-9 + _TINY
    for _ in range(shares.shape[1]):
        mask = free.to(shares.dtype)
        system = hessian * (mask[:, None] * mask[:, :, None])
        system.diagonal(dim1=1, dim2=2).add_(1 - mask)
        downhill, across = torch.linalg.solve_ex(
            system, torch.stack([-gradient * mask, mask], dim=2)
        ).result.unbind(2)
        step = downhill - across * (downhill.sum(1, keepdim=True) / across.sum(1, keepdim=True))
        blocked = (shares == 0) & (step < 0)
        if not blocked.any():
            break
        free &= ~blocked
    return step.nan_to_num(0, 0, 0)


def _line_search(
    profiles: Tensor, targets: Tensor, loss: Loss, shares: Tensor, before: Tensor, step: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Shorten each sample's step until its loss does not rise."""
    moved = _on_simplex(shares + step)
    mixture = _mix(profiles, moved)
    value = loss.value(mixture, targets).sum(1)
    worse = (value > before + _TINY).nonzero().flatten()
    for halvings in range(1, 60):
        if not len(worse):
            break
        moved[worse] = _on_simplex(shares[worse] + step[worse] / 2**halvings)
        mixture[worse] = _mix(profiles[worse] if profiles.ndim == 3 else profiles, moved[worse])
        value[worse] = loss.value(mixture[worse], targets[worse]).sum(1)
        worse = worse[value[worse] > before[worse] + _TINY]
    return moved, mixture, value


def _on_simplex(shares: Tensor) -> Tensor:
    shares = shares.masked_fill(shares < 1e-14, 0)
    return shares / shares.sum(1, keepdim=True)
