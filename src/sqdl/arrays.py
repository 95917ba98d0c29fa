"""Quantifiers on plain arrays of probabilities, from any classifier."""

from copy import deepcopy
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from sqdl.components import Component
from sqdl.data.class_columns import class_order, column_names
from sqdl.errors import SqdlError, require_choice, require_range
from sqdl.evaluation import protocols
from sqdl.evaluation.results import by_class
from sqdl.evaluation.samples import Samples
from sqdl.hardware import own_threads
from sqdl.pipeline.saving import import_components
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.validation import cross_fit
from sqdl.uncertainty.cells import Cells, Scored
from sqdl.uncertainty.error_model import ErrorModel
from sqdl.uncertainty.heldout import fit_error_model
from sqdl.uncertainty.posterior import Posterior
from sqdl.uncertainty.prior import Prior


class ArrayQuantifier:
    """`method` is a name such as "emq", with its `settings`, or a `Quantifier` of one's own.

    Probabilities have a row for each item and a column for each class. A frame's columns are
    matched to the classes by name. An array's are in the sorted order of the labels, as
    scikit-learn's `predict_proba` gives them.
    """

    classes_: np.ndarray
    _errors: ErrorModel | None

    def __init__(self, method: str | Quantifier = "group_calibrated", **settings: Any):
        self.method = method if isinstance(method, Quantifier) else _named(method, settings)
        if self.method.needs_vectors:
            raise SqdlError(
                f"{type(self.method).__name__} learns from features, not from probabilities alone. "
                "Use it through sqdl.fit, or choose another method."
            )

    @own_threads()
    def fit(self, probabilities: Any, labels: Any, groups: Any = None) -> "ArrayQuantifier":
        """On items that the classifier did not train on, such as those of `cross_val_predict`.

        `groups` are their topics, if the items to come will be on new ones.
        """
        given = _as_array(probabilities)
        count, classes = given.shape
        names, numbers = _distinct(labels, count, "labels")
        if len(names) < classes and names.dtype.kind in "iu" and set(names) <= set(range(classes)):
            names, numbers = np.arange(classes), names[numbers].astype(np.int64)
        if len(names) != classes:
            raise SqdlError(f"There are {len(names)} distinct labels, but {classes} columns.")
        columns = column_names(probabilities)
        order = class_order(columns, list(map(str, names)), [])
        self.classes_, self._errors = names, None
        self._columns = [columns[place] for place in order] if len(columns) > 1 else []
        self._heldout = Heldout(
            **vars(_classified(given[:, order])),
            labels=torch.from_numpy(numbers),
            groups=None if groups is None else _distinct(groups, count, "groups")[1],
            families=np.arange(count),
            keywords=sparse.csr_matrix((count, 0)),
            training_shares=torch.from_numpy(
                np.bincount(numbers, minlength=classes).clip(min=0.01) / count
            ),
            seed=0,
            lengths=np.zeros(count),
        )
        self._fitted = deepcopy(self.method)
        self._fitted.fit(self._heldout)
        return self

    @own_threads()
    def predict(self, probabilities: Any) -> np.ndarray:
        """The share of each of `classes_` among these items."""
        evidence = self._evidence(probabilities)
        everything = protocols.natural(len(evidence.probabilities))
        return self._fitted.aggregate(evidence, everything)[0].numpy()

    @own_threads()
    def quantify(self, probabilities: Any, groups: Any = None, level: float = 0.9) -> Any:
        """A pandas table of `group`, `class`, `n`, `share`, `low` and `high`."""
        require_range("level", level, 0.5, 0.99)
        evidence = self._evidence(probabilities)
        count = len(evidence.probabilities)
        names, group = _distinct(["all"] * count if groups is None else groups, count, "groups")
        samples = Samples.from_groups(torch.from_numpy(group))
        if self._errors is None:  # only intervals need it
            parts = cross_fit(self.method, self._heldout)
            self._errors = fit_error_model(ErrorModel(), self._heldout, parts)
        cells = Cells.of_samples(Scored.without_text(evidence), samples)
        posterior = Posterior(Prior(self._errors, self._fitted, cells))
        shares, low, high = posterior.estimate(level)
        values = {"n": samples.sizes[:, None], "share": shares, "low": low, "high": high}
        table = by_class(pl.DataFrame({"group": names.tolist()}), self.classes_.tolist(), values)
        return table.to_pandas()

    def _evidence(self, probabilities: Any) -> Evidence:
        if not hasattr(self, "classes_"):
            raise SqdlError("This quantifier is not fitted yet. Call fit first.")
        given = _as_array(probabilities)
        if (columns := given.shape[1]) != len(self.classes_):
            raise SqdlError(f"There are {columns} columns, but {len(self.classes_)} classes.")
        classes = list(map(str, self.classes_))
        order = class_order(column_names(probabilities), classes, self._columns)
        return self._fitted.evidence(_classified(given[:, order]))


def _named(name: str, settings: dict[str, Any]) -> Quantifier:
    import_components()
    kinds = {
        id.removeprefix("sqdl:"): kind
        for id, kind in Component.kinds.items()
        if ":" in id and issubclass(kind, Quantifier)
    }
    require_choice("The quantifier", name.lower(), sorted(kinds))
    for setting in settings:
        require_choice(f"A setting of {name}", setting, kinds[name.lower()]().settings())
    return kinds[name.lower()](**settings)


def _as_array(probabilities: Any) -> np.ndarray:
    """A single column is the chance of the second of two classes."""
    try:
        given = np.array(probabilities, dtype=float)
    except (TypeError, ValueError):
        given = np.zeros(0)
    if given.ndim == 1 or given.shape[1:] == (1,):
        given = np.column_stack([1 - given, given])
    if (
        given.ndim != 2
        or not len(given)
        or not (given >= 0).all()
        or np.abs(given.sum(1) - 1).max() > 0.02
    ):
        raise SqdlError(
            "Probabilities must be a table with a row for each item, whose numbers lie from 0 to 1 "
            "and add up to 1. For logits or margins, apply a softmax first."
        )
    return given


def _classified(given: np.ndarray) -> Classified:
    no_words = torch.zeros(len(given), 1, dtype=torch.int8)
    return Classified(normalised(torch.from_numpy(given).contiguous()), no_words, _no_features)


def _no_features() -> None:
    raise SqdlError("This quantifier reads features, and arrays of probabilities have none.")


def _distinct(values: Any, count: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd

    values = np.asarray(values)
    if values.shape != (count,) or pd.isna(values).any():
        raise SqdlError(f"There must be {count:,} {what}, one for each row, with none missing.")
    numbers, names = pd.factorize(values, sort=True)
    return np.asarray(names), numbers.astype(np.int64)
