"""Run a network or an encoder over posts, on the cores or on the GPU."""

from collections.abc import Callable
from copy import deepcopy
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sqdl.features.base import Inputs, Sequences
from sqdl.features.batches import Batch, collate, prediction_batches
from sqdl.hardware import find_device, has_bfloat16, in_parallel, share

_WORTH_A_GPU = 5e10  # multiplications; a CPU does fewer before a GPU has started
_GPU_BATCHES = 8  # times as large as a CPU's
_gpu_turn = Lock()  # so that the GPU holds one copy of one model


def run_batches(
    module: nn.Module,
    inputs: Inputs,
    work: Callable[[Any, Batch], Tensor],
    half_precision: bool = False,
) -> Tensor:
    """The rows of `work(module, batch)` for all posts, in order and on the CPU."""
    device = device_for(module, inputs)

    def run(placed: nn.Module, rows: np.ndarray) -> Tensor:
        with torch.no_grad():
            batch = collate(inputs, rows)
            return work(placed, {name: part.to(device) for name, part in batch.items()})

    if device.type == "cpu":
        batches = prediction_batches(inputs)
        results = torch.cat(in_parallel(lambda rows: run(module, rows), batches))
    else:
        batches = prediction_batches(inputs, _GPU_BATCHES)
        kind = torch.bfloat16 if half_precision and has_bfloat16(device.type) else torch.float32
        with _gpu_turn:
            placed = _copy_to(module, device).to(device, kind)
            results = _fetch([run(placed, rows) for rows in batches])
    return results[np.concatenate(batches).argsort()]


def device_for(module: nn.Module, inputs: Inputs) -> torch.device:
    name = share().device
    steps = int(inputs.lengths().sum()) if isinstance(inputs, Sequences) else inputs.shape[0]
    is_small = name == "auto" and steps * multiplications(module) < _WORTH_A_GPU
    return torch.device("cpu") if is_small else find_device(name)


def multiplications(module: nn.Module) -> int:
    """About how many it takes for each token, or for each post's vector."""
    layers = (layer for layer in module.modules() if isinstance(layer, nn.Linear | nn.RNNBase))
    return sum(weights.numel() for layer in layers for weights in layer.parameters())


def _copy_to(module: nn.Module, device: torch.device) -> nn.Module:
    """The model itself stays on the CPU, from where it is saved and sent to Dask workers."""
    moved: dict[int, Any] = {
        id(each): nn.Parameter(each.to(device), requires_grad=False)
        if isinstance(each, nn.Parameter)
        else each.to(device)
        for each in chain(module.parameters(), module.buffers())
    }
    return deepcopy(module, moved)


def _fetch(results: list[Tensor]) -> Tensor:
    """Once, so that the GPU works on while the next batch is put together."""
    return torch.cat(results).cpu()
