"""The one exception that sqdl raises for a mistake its user can correct."""

import errno
import io
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class SqdlError(Exception):
    """Its message names the cause and the cure; commands print it without a traceback."""


class IncompatibleError(SqdlError):
    """A combination that can never work: a sweep skips it."""


class CannotWriteError(SqdlError):
    """A full disk or a closed folder."""


def lack_of_space(error: BaseException) -> str | None:
    """The system's words for a full disk, which libraries wrap in exceptions of their own."""
    reasons = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
    said = f"{error} {error.__cause__} {error.__context__}"
    return next((r for r in [*reasons, "database or disk is full"] if r in said), None)


def suggest(given: str, options: Collection[str]) -> str:
    """The end of a message about a misspelt name."""
    close = get_close_matches(given, list(options), n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Choose from: {', '.join(options)}."


def require_choice(setting: str, given: str, options: Collection[str]) -> None:
    if given not in options:
        raise SqdlError(f"{setting} cannot be '{given}'. {suggest(str(given), options)}")


def require_range(setting: str, given: float, low: float, high: float = float("inf")) -> None:
    if not isinstance(given, int | float) or not low <= given <= high:
        allowed = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
        raise SqdlError(f"{setting} must be a number {allowed}, not {given!r}.")


def printable(text: object) -> str:
    """Users' text with no character that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", str(text))


@contextmanager
def clear_errors() -> Iterator[None]:
    """End a command with a message instead of a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a post may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except SqdlError as error:
        raise SystemExit(f"Error: {printable(error)}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except Exception as error:
        if reason := lack_of_space(error):
            raise SystemExit(f"Error: {reason}. Free some space, and run it again.") from None
        raise
