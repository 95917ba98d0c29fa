"""Everything that defines a run, as plain typed values. Importing this does not load Lightning."""

from dataclasses import dataclass, field
from typing import Any

import torch

from sqdl.data.corpus import Corpus, Dataset
from sqdl.errors import IncompatibleError, SqdlError, require_range
from sqdl.evaluation.scoring import Evaluation
from sqdl.features.base import English, Features, Plan
from sqdl.hardware import cpu_has_bfloat16
from sqdl.models.estimators import Estimator
from sqdl.models.network import Network
from sqdl.quantifiers.base import Quantifier
from sqdl.text.language import looks_english

Model = Network | Estimator


@dataclass
class Training:
    max_epochs: int | None = None
    patience: int = 5
    monitor: str = "val/error"
    folds: int = 5
    validation_size: float = 0.15
    max_heldout_posts: int = 40_000
    accelerator: str = "cpu"
    devices: int | str | list[int] = 1
    strategy: str = "auto"
    precision: str = "auto"
    lightning: dict[str, Any] = field(default_factory=dict)  # further arguments of the Trainer

    def __post_init__(self) -> None:
        if self.max_epochs is not None:
            require_range("trainer.max_epochs", self.max_epochs, 1)
        require_range("trainer.patience", self.patience, 1)
        require_range("trainer.folds", self.folds, 2, 100)
        require_range("trainer.validation_size", self.validation_size, 0.01, 0.9)
        require_range("trainer.max_heldout_posts", self.max_heldout_posts, 100)
        if self.accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
            raise SqdlError("PyTorch finds no CUDA GPU here. Leave out trainer=gpu to use the CPU.")

    def heldout_fractions(self, model: Model, posts: int) -> list[float]:
        """Folds for a cheap model, though no more than fill `max_heldout_posts`; else one split."""
        most = self.max_heldout_posts / posts
        if isinstance(model, Network):
            return [min(self.validation_size, most)]
        return [min(1 / self.folds, most)] * max(1, min(self.folds, round(most * self.folds)))

    def resolved_precision(self) -> str:
        """Mixed precision only where the hardware has it; emulated, it is slower."""
        if self.precision != "auto":
            return str(self.precision)
        if self.accelerator == "cpu" or not torch.cuda.is_available():
            return "bf16-mixed" if cpu_has_bfloat16() else "32-true"
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"


@dataclass
class Experiment:
    data: Dataset
    features: Features
    model: Model
    quantifiers: dict[str, Quantifier]  # the first is the run's own; the others are compared
    trainer: Training = field(default_factory=Training)
    evaluation: Evaluation = field(default_factory=Evaluation)
    seed: int = 0
    cache: bool = True

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**31)

    def load_corpus(self) -> Corpus:
        """Also refuses a corpus that the model or the features cannot serve."""
        corpus = self.data.load(self.seed)
        if isinstance(self.model, Estimator) and (note := self.model.check_size(len(corpus.train))):
            corpus.notes.append(note)
        english = all(looks_english(part["text"]) for part in (corpus.train, corpus.test))
        self.features.plan(Plan(self.model.takes, english, self.cache))
        if self.features.english and not english:
            cure = "Use features=tfidf, or a multilingual encoder."
            if self.features.english is English.REQUIRED:
                raise IncompatibleError(
                    f"These features read only English; the posts are not. {cure}"
                )
            corpus.notes.append(
                f"The posts are not English, so English word lists add little. {cure}"
            )
        return corpus


def can_feed(features: Features, model: Model) -> bool:
    return model.takes in features.forms and model.accepts(features)
