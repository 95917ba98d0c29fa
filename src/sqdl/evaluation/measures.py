"""Error measures, one value per sample, as in SemEval's scorer and QuaPy."""

import numpy as np
from torch import Tensor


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


def errors(true: Tensor, estimate: Tensor, sizes: Tensor, ordered: bool) -> dict[str, float]:
    """The mean of every measure over samples."""
    values = {
        "ae": ae(true, estimate),
        "rae": rae(true, estimate, sizes),
        "kld": kld(true, estimate, sizes),
    }
    if ordered:
        values["emd"] = emd(true, estimate)
    return {name: float(value.mean()) for name, value in values.items()}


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
