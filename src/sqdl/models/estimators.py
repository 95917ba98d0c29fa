"""scikit-learn classifiers: how one is chosen and fitted, and what is kept of it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sqdl.errors import SqdlError
from sqdl.features.base import Features, Form, Matrix, dense
from sqdl.models.base import Classifier

# Their cost grows with the square of the posts or faster. Subclasses count too.
_POST_LIMITS = {
    "BaseSVC": 50_000,
    "NeighborsBase": 100_000,
    "GaussianProcessClassifier": 10_000,
    "BaseLabelPropagation": 10_000,
}
_PREDICT_ROWS = 10_000


@dataclass
class ScoreClassifier(Classifier):
    """Probabilities are a softmax of scores, whose sharpness can be set without moving a label."""

    sharpness: float = 1.0

    def scores(self, inputs: Matrix) -> np.ndarray:
        raise NotImplementedError

    def predict(self, inputs: Matrix) -> Tensor:
        return self.probabilities(self.scores(inputs))

    def probabilities(self, scores: np.ndarray) -> Tensor:
        return (torch.from_numpy(scores).double() * self.sharpness).softmax(1).float()

    def calibrate(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Choose the sharpness that fits held-out scores best."""
        from scipy.optimize import minimize_scalar

        logits, targets = torch.from_numpy(scores).double(), torch.from_numpy(labels)
        unit = 1 / max(float(logits.std(1).mean()), 1e-9)

        def loss(power: float) -> float:
            scaled = logits * unit * 10**power
            return float(torch.nn.functional.cross_entropy(scaled, targets, label_smoothing=1e-3))

        self.sharpness = (
            unit * 10 ** minimize_scalar(loss, bounds=(-2, 2), options={"xatol": 1e-3}).x
        )


@dataclass
class LinearClassifier(ScoreClassifier):
    """Plain weights, which load without scikit-learn and in any version of it."""

    def scores(self, inputs: Matrix) -> np.ndarray:
        return _per_class(inputs @ self.weights_ + self.bias_)

    def adopt(self, estimator: Any) -> "LinearClassifier":
        self.weights_: np.ndarray = np.ascontiguousarray(dense(estimator.coef_).T, np.float32)
        self.bias_: np.ndarray = np.asarray(estimator.intercept_, np.float32)
        return self


@dataclass
class EstimatorClassifier(ScoreClassifier):
    def scores(self, inputs: Matrix) -> np.ndarray:
        starts = range(0, inputs.shape[0], _PREDICT_ROWS)
        try:
            return np.concatenate([self._scores(inputs[at : at + _PREDICT_ROWS]) for at in starts])
        except ValueError as error:
            raise SqdlError(f"{type(self.estimator_).__name__} cannot predict: {error}") from error

    def adopt(self, estimator: Any) -> "EstimatorClassifier":
        self.estimator_ = estimator
        return self

    def _scores(self, inputs: Matrix) -> np.ndarray:
        estimator = self.estimator_
        if hasattr(estimator, "decision_function"):
            return _per_class(estimator.decision_function(inputs))
        if hasattr(estimator, "predict_proba"):
            # Trees and neighbours answer 0 and 1, which no sharpness could soften.
            return np.log(estimator.predict_proba(inputs) + 0.01)
        return np.eye(len(estimator.classes_))[estimator.predict(inputs)]


def _per_class(scores: np.ndarray) -> np.ndarray:
    """With two classes scikit-learn gives only the second's margin."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([-scores / 2, scores / 2]) if scores.shape[1] == 1 else scores


class Estimator:
    """Says which scikit-learn classifier to fit. Subclasses choose one by the inputs."""

    takes: ClassVar[Form] = "vectors"

    def build(self, inputs: Matrix) -> Any:
        raise NotImplementedError

    def accepts(self, features: Features) -> bool:
        return True

    def check_size(self, posts: int) -> str | None:
        """Refuse what would never finish; return a note if size changes the method."""
        return None


@dataclass
class Plain(Estimator):
    estimator: Any

    def build(self, inputs: Matrix) -> Any:
        from sklearn.base import clone

        lists = {
            k: tuple(v)
            for k, v in self.estimator.get_params(deep=False).items()
            if type(v) is list and k not in ("steps", "estimators")
        }
        return clone(self.estimator).set_params(**lists)

    def accepts(self, features: Features) -> bool:
        from sklearn.utils import get_tags

        return get_tags(self.estimator).input_tags.sparse or not features.is_sparse

    def check_size(self, posts: int) -> None:
        for kind in type(self.estimator).__mro__:
            _refuse_above(_POST_LIMITS.get(kind.__name__, posts), posts, self.estimator)


@dataclass
class NaiveBayes(Estimator):
    """Multinomial for counts and TF-IDF, Gaussian for dense features, Bernoulli for a mix."""

    alpha: float = 0.3
    var_smoothing: float = 0.1  # or a feature that one class never shows would outvote all others

    def build(self, inputs: Matrix) -> Any:
        from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

        if not sparse.issparse(inputs):
            return GaussianNB(var_smoothing=self.var_smoothing)
        return (MultinomialNB if inputs.min() >= 0 else BernoulliNB)(alpha=self.alpha)


@dataclass
class KernelSvm(Estimator):
    """An exact RBF SVM, or on many posts a linear one on Nystroem's approximation of the kernel."""

    C: float = 1.0
    class_weight: str | None = None
    exact_up_to: int = 10_000
    components: int = 1_000
    max_posts: int = 300_000

    def build(self, inputs: Matrix) -> Any:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import SVC, LinearSVC

        if inputs.shape[0] <= self.exact_up_to:
            return SVC(C=self.C, class_weight=self.class_weight, cache_size=500)
        squares = inputs.power(2) if sparse.issparse(inputs) else inputs**2
        variance = squares.mean() - inputs.mean() ** 2  # for SVC's gamma="scale"
        kernel = Nystroem(
            gamma=float(1 / (inputs.shape[1] * variance)), n_components=self.components
        )
        linear = LinearSVC(C=self.C, class_weight=self.class_weight, dual=False, tol=1e-3)
        return make_pipeline(kernel, linear)

    def check_size(self, posts: int) -> str | None:
        _refuse_above(self.max_posts, posts, self)
        if posts > self.exact_up_to:
            return f"Above {self.exact_up_to:,} posts the SVM's kernel is approximated (Nystroem)."
        return None


def _refuse_above(limit: int, posts: int, model: object) -> None:
    if posts > limit:
        raise SqdlError(
            f"{type(model).__name__} takes at most {limit:,} training posts, and there are "
            f"{posts:,}. Use model=linear_svm or model=logreg."
        )


def fit_estimator(estimator: Any, inputs: Matrix, labels: np.ndarray, seed: int) -> ScoreClassifier:
    from sklearn.linear_model._base import LinearClassifierMixin

    settings = estimator.get_params()
    unseeded = [k for k, value in settings.items() if k.endswith("random_state") and value is None]
    try:
        estimator.set_params(**dict.fromkeys(unseeded, seed)).fit(inputs, labels)
    except ValueError as error:
        raise SqdlError(f"{type(estimator).__name__} cannot be fitted: {error}") from error
    if isinstance(estimator, LinearClassifierMixin):
        return LinearClassifier().adopt(estimator)
    return EstimatorClassifier().adopt(estimator)
