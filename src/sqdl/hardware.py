"""What this machine computes quickly, and how processes and threads share it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController


def cpu_has_bfloat16() -> bool:
    """Emulated bfloat16 is slower than float32, so only real support counts."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def is_first_process() -> bool:
    """The other processes of a DDP run start with one of these variables above zero."""
    return all(
        os.environ.get(name, "0") == "0"
        for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    )


@contextmanager
def single_torch_thread() -> Iterator[None]:
    """For many small operations. Threads that spin for each other crawl on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def single_blas_thread() -> Any:
    """A context in which NumPy's and SciPy's idle threads cannot spin against ours.

    It also keeps results the same on any number of cores.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController()
