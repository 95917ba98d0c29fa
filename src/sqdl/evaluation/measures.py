"""Error measures, one value per sample, as in SemEval's scorer and QuaPy."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

HIGHER_IS_BETTER = ("accuracy", "precision", "recall", "f1", "coverage")
MAIN = ("ae", "rae", "kld", "emd")  # those that a run's own table shows
_NEED_ORDER = ("emd", "nmd")


def ae(true: Tensor, estimate: Tensor) -> Tensor:
    return (estimate - true).abs().mean(-1)


def rae(true: Tensor, estimate: Tensor, sizes: Tensor) -> Tensor:
    true, estimate = _smooth(true, sizes), _smooth(estimate, sizes)
    return ((estimate - true).abs() / true).mean(-1)


def kld(true: Tensor, estimate: Tensor, sizes: Tensor) -> Tensor:
    true, estimate = _smooth(true, sizes), _smooth(estimate, sizes)
    return (true * (true / estimate).log()).sum(-1)


def emd(true: Tensor, estimate: Tensor) -> Tensor:
    return (estimate - true).cumsum(-1).abs().sum(-1)


def se(true: Tensor, estimate: Tensor) -> Tensor:
    """Return the squared error, as its mean over the classes."""
    return (estimate - true).square().mean(-1)


def nae(true: Tensor, estimate: Tensor) -> Tensor:
    """Return AE over its largest possible value, which puts all weight on the rarest class."""
    return (estimate - true).abs().sum(-1) / (2 * (1 - true.amin(-1)))


def nrae(true: Tensor, estimate: Tensor, sizes: Tensor) -> Tensor:
    """Return RAE over its largest possible value (Sebastiani 2020)."""
    classes, rarest = true.shape[-1], _smooth(true, sizes).amin(-1)
    return rae(true, estimate, sizes) * classes / (classes - 1 + (1 - rarest) / rarest)


def nkld(true: Tensor, estimate: Tensor, sizes: Tensor) -> Tensor:
    """Return KLD mapped to the range from 0 to 1 by the logistic function."""
    return 2 * kld(true, estimate, sizes).sigmoid() - 1


def nmd(true: Tensor, estimate: Tensor) -> Tensor:
    """Return the normalised match distance: EMD over the number of steps between the classes."""
    return emd(true, estimate) / (true.shape[-1] - 1)


_PLAIN: dict[str, Callable[..., Tensor]] = {"ae": ae, "emd": emd, "se": se, "nae": nae, "nmd": nmd}
_SMOOTHED: dict[str, Callable[..., Tensor]] = {"rae": rae, "kld": kld, "nrae": nrae, "nkld": nkld}
ALL = (*MAIN, "nae", "nrae", "nkld", "nmd", "se")


def per_sample(name: str, true: Tensor, estimate: Tensor, sizes: Tensor) -> Tensor:
    """Return each sample's value of the measure with this name."""
    if name in _SMOOTHED:
        return _SMOOTHED[name](true, estimate, sizes)
    return _PLAIN[name](true, estimate)


def applicable(ordered: bool, names: tuple[str, ...] = ALL) -> list[str]:
    """Return those of the measures that have a meaning for such classes."""
    return [name for name in names if ordered or name not in _NEED_ORDER]


def errors(
    true: Tensor, estimate: Tensor, sizes: Tensor, ordered: bool, names: tuple[str, ...] = MAIN
) -> dict[str, float]:
    """Return the mean of each measure over the samples."""
    chosen = applicable(ordered, names)
    means = torch.stack([per_sample(name, true, estimate, sizes).mean() for name in chosen])
    return dict(zip(chosen, means.tolist(), strict=True))


def interval_scores(true: Tensor, low: Tensor, high: Tensor) -> dict[str, float]:
    """Over all samples and classes."""
    inside = (low - 1e-9 <= true) & (true <= high + 1e-9)
    return {"coverage": float(inside.double().mean()), "width": float((high - low).mean())}


def classification_scores(labels: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Macro averages over the classes that occur or are predicted.

    Importing scikit-learn's would add a third to the time of `sqdl evaluate` on a small file.
    """
    right, width = labels == predicted, max(labels.max(), predicted.max()) + 1
    hits, true, said = (np.bincount(c, minlength=width) for c in (labels[right], labels, predicted))
    totals = {"precision": said, "recall": true, "f1": (true + said) / 2}
    scores = {name: (hits / total.clip(min=1))[true + said > 0] for name, total in totals.items()}
    return {name: float(each.mean()) for name, each in {"accuracy": right, **scores}.items()}


def _smooth(shares: Tensor, sizes: Tensor) -> Tensor:
    epsilon = 1 / (2 * sizes.to(shares.dtype)[:, None])
    return (shares + epsilon) / (1 + epsilon * shares.shape[-1])
