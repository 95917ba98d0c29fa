"""Sentiment quantification: the share of each class among posts, with intervals."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqdl.errors import SqdlError

# Each function imports what it needs: that loads torch, which `sqdl --help` can do without.
if TYPE_CHECKING:
    from sqdl.api import Model
    from sqdl.arrays import ArrayQuantifier

__all__ = ["SqdlError", "fit", "load", "quantifier"]


def load(
    run: str | Path,
    device: str = "auto",
    *,
    classes: str | Sequence[str] | None = None,
    question: str | Path | None = None,
    calls: int | None = None,
) -> "Model":
    """Open a run's folder, a ready model such as "general", `hf:NAME` or `column:NAME`.

    "custom" and `llm:NAME` answer a question of your own: give its `classes`, or a `question` file.
    `calls` caps the requests to a language model's server in each call (2,000).
    """
    from sqdl.api import Model

    return Model(run, device=device, classes=classes, question=question, calls=calls)


def __getattr__(name: str) -> str:
    """Look up `__version__` only when it is asked for, as reading the metadata takes a while."""
    if name != "__version__":
        raise AttributeError(f"module 'sqdl' has no attribute {name!r}")
    from importlib.metadata import version

    return version("sqdl")


def fit(posts: Any, *overrides: str, output: str | Path | None = None, **settings: Any) -> "Model":
    """Train on a labelled frame or file, as `sqdl train data=file` does, into the folder `output`.

    `settings` are those of `data=file`, such as `label` and `group`, and choices such as
    `model="svm"`, `features`, `quantifier` and `seed`. `overrides` are Hydra's: "model.C=3".
    """
    from sqdl.experiments.notebook import train_from_python

    return load(train_from_python(posts, overrides, output, settings))


def quantifier(method: Any = "group_calibrated", **settings: Any) -> "ArrayQuantifier":
    """A method such as "emq" or "pacc", to fit on any classifier's probabilities."""
    from sqdl.arrays import ArrayQuantifier

    return ArrayQuantifier(method, **settings)
