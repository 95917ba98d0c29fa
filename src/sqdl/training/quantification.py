"""The callback that turns a model's probabilities into quantification scores."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from sqdl.errors import SqdlError, require_choice
from sqdl.evaluation import measures
from sqdl.evaluation.results import BASELINE
from sqdl.evaluation.scoring import Outcome
from sqdl.quantifiers import validation
from sqdl.training.data_module import PostData, Step
from sqdl.uncertainty.estimator import ShareEstimator


class Quantification(Callback):
    """Validation scores a quantifier on posts that neither it nor the classifier was fitted on."""

    def __init__(self, data: PostData):
        self._data, self._experiment = data, data.experiment
        self._quantifier = next(iter(self._experiment.quantifiers.values()))
        self._seen: list[tuple[Tensor, Tensor]] = []
        self.history: list[dict[str, float]] = []

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Step, *_: Any
    ) -> None:
        self._seen.append((batch.rows, outputs))

    on_test_batch_end = on_validation_batch_end  # type: ignore[assignment]

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._heldout = self._data.heldout(self._gather(trainer, "val"))
        self._parts = validation.cross_fit(self._quantifier, self._heldout)
        self.validation = self._validation_scores()
        require_choice("trainer.monitor", self._experiment.trainer.monitor, self.validation)
        if trainer.state.fn == "fit":
            self.history.append(module.progress() | self.validation)
            module.log_dict(self.history[-1], batch_size=1)

    def on_test_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        experiment, posts = self._experiment, self._data.posts["test"]
        test = self._data.classified("test", self._gather(trainer, "test"))
        labels, classes = torch.from_numpy(posts.labels).to(module.device), self._heldout.classes
        self.confusion = measures.confusion(labels, test.probabilities.argmax(1), classes)
        protocols = experiment.evaluation.draw(labels, posts.groups, experiment.seed)
        truth = {name: samples.shares(labels, classes) for name, samples in protocols.items()}

        self.outcomes: dict[str, dict[str, Outcome]] = defaultdict(dict)
        for name, quantifier in experiment.quantifiers.items():
            own = quantifier is self._quantifier
            parts = self._parts if own else validation.cross_fit(quantifier, self._heldout)
            estimator = ShareEstimator(quantifier).fit(self._heldout, parts)
            evidence = quantifier.evidence(test)
            for protocol, samples in protocols.items():
                estimate = estimator.estimate(evidence, samples, experiment.evaluation.level)
                self.outcomes[name][protocol] = Outcome(samples.sizes, truth[protocol], *estimate)
            if own:
                self.estimator = estimator
        for protocol, true in truth.items():
            guess = self._heldout.training_shares.to(true).expand_as(true)
            self.outcomes[BASELINE][protocol] = Outcome(protocols[protocol].sizes, true, guess)

    def _gather(self, trainer: Trainer, stage: str) -> Tensor:
        """One row per post, whichever process scored it."""
        rows, probabilities = (torch.cat(column) for column in zip(*self._seen, strict=True))
        self._seen = []
        scored = torch.nn.functional.pad(probabilities.float(), (0, 1), value=1)
        table = scored.new_zeros(len(self._data.posts[stage]), scored.shape[1])
        table = trainer.strategy.reduce(table.index_add_(0, rows, scored), reduce_op="sum")
        probabilities = table[:, :-1] / table[:, -1:]
        if not probabilities.isfinite().all():
            raise SqdlError(
                "Training diverged: the model's answers are not finite. Lower model.lr."
            )
        return probabilities

    def _validation_scores(self) -> dict[str, float]:
        heldout, evaluation = self._heldout, self._experiment.evaluation
        evaluation = replace(evaluation, samples=-(-evaluation.samples // len(self._parts)))
        pieces: dict[str, list[tuple[Tensor, ...]]] = defaultdict(list)
        for quantifier, part in self._parts:
            evidence = quantifier.evidence(part)
            for protocol, samples in evaluation.draw(part.labels, part.groups, part.seed).items():
                true = samples.shares(part.labels, part.classes)
                pieces[protocol].append(
                    (samples.sizes, true, quantifier.aggregate(evidence, samples))
                )

        counts = measures.confusion(
            heldout.labels, heldout.probabilities.argmax(1), heldout.classes
        )
        scores = measures.classification_scores(counts)
        right = heldout.probabilities.gather(1, heldout.labels[:, None])
        scores["loss"] = float(-right.clamp(min=1e-9).log().mean())
        ordered = self._data.corpus.ordered
        for protocol, outcomes in pieces.items():
            outcome = Outcome(*map(torch.cat, zip(*outcomes, strict=True)))
            scores |= {
                f"{protocol}/{name}": value for name, value in outcome.scores(ordered).items()
            }
        by_group = validation.real_groups(heldout.groups) >= validation.ENOUGH_GROUPS
        scores["error"] = scores[f"{'group' if by_group else 'app'}/{'emd' if ordered else 'ae'}"]
        return {f"val/{name}": value for name, value in scores.items()}
