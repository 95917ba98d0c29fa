"""Go between probabilities and log-odds. Classes lie along the second axis."""

from functools import reduce

import numpy as np

_LEAST_PROBABILITY = 1e-6


def normalised(values: np.ndarray) -> np.ndarray:
    """Scale each row to a sum of 1. A row of zeros stays so."""
    return values / _over_classes(np.add, values).clip(min=np.finfo(values.dtype).tiny)


def softmax(logits: np.ndarray) -> np.ndarray:
    return normalised(np.exp(logits - _over_classes(np.maximum, logits)))


def centred_logs(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(probabilities.clip(min=_LEAST_PROBABILITY))
    return logs - _over_classes(np.add, logs) / logs.shape[1]


def _over_classes(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Reduce a class at a time, since NumPy is many times slower along so short an axis."""
    return reduce(operation, values.swapaxes(0, 1))[:, None]
