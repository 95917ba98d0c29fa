"""The adapter that takes a scikit-learn classifier through the same Trainer as a network."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from sqdl.data.splits import Split
from sqdl.errors import SqdlError
from sqdl.evaluation.measures import classification_scores, confusion
from sqdl.features.base import Matrix
from sqdl.hardware import single_blas_thread
from sqdl.models.estimators import Estimator, fit_estimator
from sqdl.models.fitted import ScoreClassifier
from sqdl.training.data_module import PostData, Step

_CURVE_FRACTIONS = [1 / 64, 1 / 16, 1 / 4]
_CURVE_CLASS_POSTS = 5
_CURVE_POSTS = 2_000  # scored for each point of the learning curve
_MAX_PARALLEL_POSTS = 2_000_000  # in all fits at once, to bound memory


class Fold(NamedTuple):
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

    def training_step(self, step: Step, index: int) -> None:
        data = self._data
        workers = max(1, min(torch.get_num_threads(), _MAX_PARALLEL_POSTS // len(data.train)))
        with single_blas_thread(), ThreadPoolExecutor(workers) as pool:
            final = pool.submit(self._fit, data.prepared.inputs, data.train.labels)
            folds = list(pool.map(self._fold, data.splits))
        self.classifier, self.curve = final.result(), folds[0].curve
        self._heldout_scores = np.concatenate([fold.scores for fold in folds])
        self.classifier.calibrate(self._heldout_scores, data.posts["val"].labels)

    def progress(self) -> dict[str, float]:
        return {}

    def validation_step(self, step: Step, index: int) -> Tensor:
        return self.classifier.probabilities(self._heldout_scores).to(self.device)

    def test_step(self, step: Step, index: int) -> Tensor:
        return self.classifier.predict(self._data.inputs["test"]).to(self.device)

    def _fit(self, inputs: Matrix, labels: np.ndarray) -> ScoreClassifier:
        # Chosen by all training posts, so that the folds' scores are like the final model's.
        estimator = self._model.build(self._data.prepared.inputs)
        return fit_estimator(estimator, inputs, labels, self._data.experiment.seed)

    def _fold(self, split: Split) -> Fold:
        fit, labels, held, held_labels = self._data.fold(split)
        classes = len(self._data.corpus.classes)
        scores = self._fit(fit, labels).scores(held)
        if split is not self._data.splits[0]:
            return Fold(scores, [])

        shown = np.arange(0, len(split.held), -(-len(split.held) // _CURVE_POSTS))
        truth = torch.from_numpy(held_labels[shown])

        def point(posts: int, scores: np.ndarray) -> dict[str, float]:
            counts = confusion(truth, torch.from_numpy(scores).argmax(1), classes)
            return {
                "posts": posts,
                **{f"val/{k}": v for k, v in classification_scores(counts).items()},
            }

        order = np.random.default_rng(self._data.experiment.seed).permutation(len(labels))
        curve = []
        for rows in (order[: int(fraction * len(order))] for fraction in _CURVE_FRACTIONS):
            if np.bincount(labels[rows], minlength=classes).min() >= _CURVE_CLASS_POSTS:
                with suppress(SqdlError):  # some settings cannot work on so few posts
                    classifier = self._fit(fit[rows], labels[rows])
                    curve.append(point(len(rows), classifier.scores(held[shown])))
        return Fold(scores, [*curve, point(len(labels), scores[shown])])
