"""Say what is going on, once it has taken long enough for someone to wonder."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

FIRST_NOTICE_SECONDS = 4.0


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Notices grow rarer, so that an hour's work does not flood a log."""
    done, start = Event(), time.monotonic()

    def notify() -> None:
        while not done.wait(max(FIRST_NOTICE_SECONDS, min((time.monotonic() - start) / 2, 60))):
            logging.getLogger(__name__).info("  %s... %.0f s", doing, time.monotonic() - start)

    Thread(target=notify, daemon=True).start()
    try:
        yield
    finally:
        done.set()
