"""Error measures, one value per sample, as in SemEval's scorer and QuaPy."""

import torch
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


def confusion(labels: Tensor, predicted: Tensor, classes: int) -> Tensor:
    """Posts by true class (rows) and predicted class (columns)."""
    return torch.bincount(labels * classes + predicted, minlength=classes**2).view(classes, classes)


def classification_scores(counts: Tensor) -> dict[str, float]:
    """Macro averages over the classes that occur or are predicted, as in scikit-learn."""
    right, actual, predicted = counts.diag().double(), counts.sum(1), counts.sum(0)
    seen = actual + predicted > 0
    return {
        "accuracy": float(right.sum() / actual.sum()),
        "precision": float((right / predicted.clamp(min=1))[seen].mean()),
        "recall": float((right / actual.clamp(min=1))[seen].mean()),
        "f1": float((2 * right / (actual + predicted))[seen].mean()),
    }


def _smooth(shares: Tensor, sizes: Tensor) -> Tensor:
    epsilon = 1 / (2 * sizes.to(shares.dtype)[:, None])
    return (shares + epsilon) / (1 + epsilon * shares.shape[-1])
