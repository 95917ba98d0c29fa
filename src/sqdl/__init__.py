"""Sentiment quantification: the share of each class among posts, with intervals."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqdl.errors import SqdlError

if TYPE_CHECKING:
    from sqdl.api import Model

__all__ = ["SqdlError", "load"]


def load(run: str | Path) -> "Model":
    """Open the model of a training run."""
    from sqdl.api import Model  # loads torch, which `sqdl --help` can do without

    return Model(run)
