"""Make a command start and end quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For large imports. Their objects are never garbage, and scanning them slows start and exit.

    Whatever else exists by then is never scanned either, so this is not for a caller's process.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
