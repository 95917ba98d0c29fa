"""Save fitted objects as JSON, safetensors and skops, so that loading them runs no code."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from scipy import sparse

from sqdl.errors import SqdlError

# What scikit-learn's classifiers hold besides the estimators and arrays that skops trusts itself.
TRUSTED_TYPES = [
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._classification.balanced_accuracy_score",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
]


class Component:
    """A dataclass whose fields are its settings and whose `name_` attributes are what it learned.

    A saved folder names a component by its class name, which is looked up among the subclasses
    already defined. The folder can therefore never cause an import.
    """

    kinds: ClassVar[dict[str, type["Component"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Component.kinds[cls.__name__] = cls

    def settings(self) -> dict[str, Any]:
        assert is_dataclass(self)
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def learned(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_")
        }

    def restore(self, learned: dict[str, Any]) -> None:
        vars(self).update(learned)


def save(value: object, folder: Path) -> None:
    """Write components, arrays, estimators and plain containers of them into `folder`."""
    arrays: dict[str, np.ndarray] = {}
    estimators: list[object] = []

    def encode(item: Any) -> Any:
        match item:
            case None | bool() | int() | float() | str():
                return item
            case np.generic():
                return item.item()
            case list() | tuple():
                return [encode(element) for element in item]
            case dict():
                return {"dict": {key: encode(element) for key, element in item.items()}}
            case pl.Series():
                return {"strings": item.to_list()}
            case np.ndarray():
                name = str(len(arrays))
                arrays[name] = np.asarray(item, order="C")
                return {"array": name}
            case torch.Tensor():
                return {"tensor": encode(item.detach().cpu().numpy())}
            case sparse.csr_matrix():
                return {"sparse": encode([item.data, item.indices, item.indptr, item.shape])}
            case Component():
                return {"component": encode([type(item).__name__, item.settings(), item.learned()])}
        estimators.append(item)
        return {"estimator": len(estimators) - 1}

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "state.json").write_text(json.dumps(encode(value)), encoding="utf-8")
    safetensors.numpy.save_file(arrays, folder / "arrays.safetensors")
    # safetensors makes its file private to the owner, which would break a shared run folder.
    (folder / "arrays.safetensors").chmod((folder / "state.json").stat().st_mode)
    if estimators:
        _save_estimators(estimators, folder / "estimators.skops")


def load(folder: Path) -> Any:
    arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")
    skops_file = folder / "estimators.skops"
    estimators = _load_estimators(skops_file) if skops_file.exists() else []

    def decode(item: Any) -> Any:
        match item:
            case list():
                return [decode(element) for element in item]
            case {"dict": entries}:
                return {key: decode(element) for key, element in entries.items()}
            case {"strings": strings}:
                return pl.Series(strings, dtype=pl.String)
            case {"array": name}:
                return arrays[name]
            case {"tensor": array}:
                return torch.from_numpy(decode(array))
            case {"sparse": parts}:
                data, indices, indptr, shape = decode(parts)
                return sparse.csr_matrix((data, indices, indptr), shape=tuple(shape))
            case {"component": parts}:
                return _rebuild(*decode(parts))
            case {"estimator": position}:
                return estimators[position]
        return item

    return decode(json.loads((folder / "state.json").read_text(encoding="utf-8")))


def _rebuild(kind: str, settings: dict[str, Any], learned: dict[str, Any]) -> Component:
    if kind not in Component.kinds:
        raise SqdlError(
            f"The saved model uses '{kind}', which this sqdl does not have. "
            "Import the module that defines that class before loading the model."
        )
    component = Component.kinds[kind](**settings)
    component.restore(learned)
    return component


def _save_estimators(estimators: list[object], path: Path) -> None:
    import skops.io  # slow to import, and linear models do without it

    skops.io.dump(estimators, path)
    untrusted = set(skops.io.get_untrusted_types(file=path)) - set(TRUSTED_TYPES)
    if untrusted:
        raise SqdlError(
            f"This model holds types that cannot be loaded safely: {', '.join(sorted(untrusted))}. "
            "Choose a classifier from scikit-learn itself."
        )


def _load_estimators(path: Path) -> list[object]:
    import skops.io

    return list(skops.io.load(path, trusted=TRUSTED_TYPES))
