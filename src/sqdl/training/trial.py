"""Before training, try on a few posts whether parts from outside sqdl can be saved and loaded."""

import tempfile
import warnings
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch

from sqdl import storage
from sqdl.errors import SqdlError
from sqdl.models.estimators import fit_estimator
from sqdl.models.network import Network
from sqdl.training.data_module import PostData

_POSTS_PER_CLASS = 20


def require_savable(data: PostData) -> None:
    experiment, prepared, classes = data.experiment, data.prepared, len(data.corpus.classes)
    parts: list[object] = [prepared.features]
    rows = _few(data.train.labels)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a fit that is not meant to be good
        if not isinstance(experiment.model, Network):
            parts.append(estimator := experiment.model.build(prepared.inputs))
            with suppress(SqdlError):  # some settings cannot work on so few posts
                parts[-1] = fit_estimator(
                    estimator, prepared.inputs[rows], data.train.labels[rows], 0
                )
        elif not _is_built_in(experiment.model):
            parts.append(network := deepcopy(experiment.model))
            network.prepare(prepared.features, prepared.inputs[rows], classes)
    if not _is_built_in(experiment.quantifier):
        guesses = torch.rand(len(data.held), classes, generator=torch.Generator().manual_seed(0))
        parts.append(quantifier := deepcopy(experiment.quantifier))
        quantifier.fit(data.heldout(guesses.softmax(1)).take(_few(data.held.labels)))
    if not (foreign := [part for part in parts if not _is_built_in(part)]):
        return
    with tempfile.TemporaryDirectory() as folder:
        storage.save(foreign, Path(folder))
        try:
            storage.load(Path(folder))
        except (AttributeError, KeyError, RuntimeError, TypeError) as error:
            raise SqdlError(
                f"This model could not be loaded again ({error!r}). Make it a dataclass, and end "
                "the names of the attributes that it learns with an underscore."
            ) from error


def _is_built_in(part: object) -> bool:
    """Of those, only one that wraps an estimator can hold something else."""
    return getattr(part, "id", "").startswith("sqdl:") and not hasattr(part, "estimator")


def _few(labels: np.ndarray) -> np.ndarray:
    rows = [np.flatnonzero(labels == label)[:_POSTS_PER_CLASS] for label in np.unique(labels)]
    return np.sort(np.concatenate(rows))
