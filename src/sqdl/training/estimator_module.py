"""The adapter that takes a scikit-learn classifier through the same Trainer as a network."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from pytorch_lightning import LightningModule
from torch import Tensor

from sqdl.data.splits import Split
from sqdl.errors import SqdlError
from sqdl.evaluation.measures import classification_scores
from sqdl.features.base import Matrix
from sqdl.hardware import single_blas_thread, worker_pool
from sqdl.models.estimators import Estimator, fit_estimator
from sqdl.models.fitted import ScoreClassifier
from sqdl.text.posts import Posts
from sqdl.training.data_module import PostData, Step

_CURVE_FRACTIONS = [1 / 64, 1 / 16, 1 / 4]
_CURVE_CLASS_POSTS = 5
_CURVE_POSTS = 2_000  # scored for each point of the learning curve
_MAX_PARALLEL_POSTS = 2_000_000  # in all fits at once, to bound memory


class Fold(NamedTuple):
    classifier: ScoreClassifier
    scores: np.ndarray
    curve: list[dict[str, float]]


class EstimatorModule(LightningModule):
    """One training step fits the folds and the final classifier, side by side."""

    def __init__(self, model: Estimator, data: PostData):
        super().__init__()
        self.automatic_optimization = False
        self._model, self._data = model, data

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, steps: list[Step], index: int) -> None:
        data = self._data
        workers = min(len(data.splits) + 1, _MAX_PARALLEL_POSTS // len(data.train))
        with single_blas_thread(), worker_pool(workers) as pool:
            final = data.refits_on_all and pool.submit(self._fit, data.prepared.inputs, data.train)
            folds = list(pool.map(self._fold, data.splits))
        self.classifier, self.curve = (
            final.result() if final else folds[0].classifier,
            folds[0].curve,
        )
        self._heldout_scores = np.concatenate([fold.scores for fold in folds])
        self.classifier.calibrate(self._heldout_scores, data.held.labels)

    def progress(self) -> dict[str, float]:
        return {}

    def validation_step(self, step: Step, index: int) -> Tensor:
        return self.classifier.probabilities(self._heldout_scores).to(self.device)

    def _fit(self, inputs: Matrix, posts: Posts) -> ScoreClassifier:
        # Chosen by all training posts, so that the folds' scores are like the final model's.
        estimator, seed = self._model.build(self._data.prepared.inputs), self._data.experiment.seed
        return fit_estimator(estimator, inputs, posts.labels, seed, posts.weights)

    def _fold(self, split: Split) -> Fold:
        fit, posts, held, held_posts = self._data.fold(split)
        classifier, classes = self._fit(fit, posts), len(self._data.corpus.classes)
        scores = classifier.scores(held)
        if split is not self._data.splits[0]:
            return Fold(classifier, scores, [])

        shown = np.arange(0, len(split.held), -(-len(split.held) // _CURVE_POSTS))

        def point(posts: int, scores: np.ndarray) -> dict[str, float]:
            found = classification_scores(held_posts.labels[shown], scores.argmax(1))
            return {"posts": posts, **{f"val/{name}": value for name, value in found.items()}}

        order = np.random.default_rng(self._data.experiment.seed).permutation(len(posts))
        curve = []
        for rows in (order[: int(fraction * len(order))] for fraction in _CURVE_FRACTIONS):
            if np.bincount(posts.labels[rows], minlength=classes).min() >= _CURVE_CLASS_POSTS:
                with suppress(SqdlError):  # some settings cannot work on so few posts
                    smaller = self._fit(fit[rows], posts.take(rows))
                    curve.append(point(len(rows), smaller.scores(held[shown])))
        return Fold(classifier, scores, [*curve, point(len(posts), scores[shown])])
