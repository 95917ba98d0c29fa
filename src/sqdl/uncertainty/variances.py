"""The variance of a cell's offsets that best explains a quantifier's errors on held-out samples."""

import torch
from torch import Tensor

CELL_SCALES = {0.4: 0.3, 1.0: 0.5, 2.5: 0.2}  # factors of that variance, and their chances
TINY_CELL = 5  # below so many posts, a quantifier's error hardly grows any more
_LASTING, _PASSING = torch.logspace(-2.5, 1, 22), torch.logspace(-1, 1.75, 6)
_MAX_OUTCOMES = 1_500


def outcomes(true: Tensor, means: Tensor, variances: Tensor, sizes: Tensor) -> Tensor:
    """A row for each sample and class, from the mean p and p(1 - p) of its posts."""
    means = means.clamp(1e-6, 1 - 1e-6)
    unsure = (variances / (means * (1 - means))).clamp(0.02, 1)
    # The other classes' offsets move this one's share too, by how much of the rest each has.
    others = (means.square().sum(1, keepdim=True) - means.square()) / (1 - means).square()
    response = unsure * (1 + others.clamp(0, 1)).sqrt()
    columns = [true, means, unsure, response, sizes[:, None].expand_as(true).to(true)]
    return torch.stack(columns, dim=2).flatten(0, 1).float().cpu()


def sharpening(variance: Tensor) -> Tensor:
    """A quantifier's share is a mean over offsets. The median's log-odds lie further out."""
    return (1 + 0.4 * variance).sqrt()  # MacKay's pi / 8, at the usual response to offsets


def likeliest_variances(rows: Tensor) -> tuple[float, float]:
    """The a and b for which a cell of n posts is off by a + b / (n + TINY_CELL)."""
    first, _ = _likeliest(rows, 1.0)
    return _likeliest(rows, float(sharpening(torch.tensor(first))))


def _likeliest(rows: Tensor, sharpness: float) -> tuple[float, float]:
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
    true, means, unsure, response, sizes = rows[:_MAX_OUTCOMES].T[:, :, None]

    def angle(shares: Tensor) -> Tensor:
        """Anscombe's, on which chance has about the same variance at any share."""
        return ((sizes * shares + 0.375) / (sizes + 0.75)).sqrt().asin()

    # Each sample's likelihood of offsets on a grid, which is finer near zero.
    edges = torch.linspace(-4, 4, 120).sinh() / 3
    offsets = (edges[1:] + edges[:-1]) / 2
    missed = angle(true) - angle((sharpness * means.logit() + response * offsets).sigmoid())
    chance = unsure / (4 * sizes + 2) + 1e-4
    likelihoods = (-missed.square() / (2 * chance)).exp()

    distinct, of_row = sizes[:, 0].log().mul(2).round().unique(return_inverse=True)
    pairs = torch.cartesian_prod(_LASTING, _PASSING)
    variances = pairs[:, :1] + pairs[:, 1:] / ((distinct / 2).exp() + TINY_CELL)
    priors = sum(
        weight * torch.special.ndtr(edges / (scale * variances[:, :, None]).sqrt()).diff()
        for scale, weight in CELL_SCALES.items()
    )
    fits = sum(
        (likelihoods[of_row == size] @ priors[:, size].T + 1e-6).log().sum(0)  # type: ignore[index]
        for size in range(len(distinct))
    )
    # The mean in logarithms, so that the answer does not jump between points of the grid.
    lasting, passing = (torch.as_tensor(fits).div(3).softmax(0) @ pairs.log()).exp().tolist()
    return lasting, passing
