"""Cut inputs into batches that waste no work on padding."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sqdl.features.base import PADDING, Inputs, Sequences

Batch = dict[str, Tensor]
_PREDICTION_TOKENS = 4_096  # per batch, to stay within the CPU's cache
_PREDICTION_ROWS = 1_024


def training_batches(
    inputs: Inputs, rows: np.ndarray, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """`rows` in `count` random batches, but with posts of like length together."""
    order = rng.permutation(rows)
    if isinstance(inputs, Sequences):
        order = order[np.argsort(inputs.lengths()[order], kind="stable")]
    batches = np.array_split(order, count)
    return [batches[index] for index in rng.permutation(len(batches))]


def prediction_batches(inputs: Inputs, scale: int = 1) -> list[np.ndarray]:
    """Posts of exactly one length, so that no padding can reach a prediction."""
    if not isinstance(inputs, Sequences):
        count = -(-inputs.shape[0] // (scale * _PREDICTION_ROWS))
        return np.array_split(np.arange(inputs.shape[0]), count)
    lengths = inputs.lengths().clip(min=1)
    batches = []
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        batches += np.array_split(
            rows, min(len(rows), -(-len(rows) * length // (scale * _PREDICTION_TOKENS)))
        )
    return batches


def padded_batches(inputs: Sequences, scale: int) -> list[np.ndarray]:
    """Cut posts into few batches of like length, for a model that masks its padding."""
    lengths = inputs.lengths().clip(min=1)
    longest_first = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(lengths):
        count = max(1, scale * _PREDICTION_TOKENS // lengths[longest_first[start]])
        batches.append(longest_first[start : start + count])
        start += count
    return batches


def collate(inputs: Inputs, rows: np.ndarray) -> Batch:
    part = inputs[rows]
    if isinstance(part, Sequences):
        arrays = _padded(part)
    elif sparse.issparse(part):
        arrays = {"columns": part.indices, "offsets": part.indptr, "values": part.data}
    else:
        arrays = {"values": part}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _padded(sequences: Sequences) -> dict[str, np.ndarray]:
    lengths = sequences.lengths()
    filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    ids = np.full(filled.shape, PADDING, dtype=np.int64)
    ids[filled] = sequences.ids
    arrays = {"ids": ids, "lengths": lengths.clip(min=1)}  # an empty post is one blank token
    if sequences.vectors is not None:
        arrays["vectors"] = np.zeros((*filled.shape, sequences.vectors.shape[1]), np.float32)
        arrays["vectors"][filled] = sequences.vectors[sequences.vector_rows]
    return arrays
