"""What this machine computes quickly."""

from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController


def cpu_has_bfloat16() -> bool:
    """Emulated bfloat16 is slower than float32, so only real support counts."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def single_blas_thread() -> Any:
    """A context in which NumPy's and SciPy's idle threads cannot spin against ours.

    It also keeps results the same on any number of cores.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController()
