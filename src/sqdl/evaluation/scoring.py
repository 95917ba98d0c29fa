"""Samples of labelled posts under each protocol, and the record of how estimates did on them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sqdl.errors import require_range
from sqdl.evaluation import measures, protocols
from sqdl.evaluation.samples import Samples


@dataclass(frozen=True)
class Evaluation:
    samples: int = 1_000
    sample_size: int = 100
    level: float = 0.9

    def __post_init__(self) -> None:
        require_range("evaluation.samples", self.samples, 1, 100_000)
        require_range("evaluation.sample_size", self.sample_size, 1, 10_000)
        require_range("evaluation.level", self.level, 0.5, 0.99)

    def draw(self, labels: Tensor, groups: np.ndarray | None, seed: int) -> dict[str, Samples]:
        drawn = {
            "natural": protocols.natural(len(labels)),
            "app": protocols.app(labels.cpu().numpy(), self.samples, self.sample_size, seed),
        }
        if groups is not None:
            drawn["group"] = Samples.from_groups(torch.from_numpy(groups))
        return {name: samples.to(labels.device) for name, samples in drawn.items()}


@dataclass(frozen=True)
class Outcome:
    """One quantifier on the samples of one protocol."""

    sizes: Tensor
    true: Tensor
    shares: Tensor
    low: Tensor | None = None
    high: Tensor | None = None
    flagged: Tensor | None = None

    def scores(self, ordered: bool) -> dict[str, float]:
        scores = measures.errors(self.true, self.shares, self.sizes, ordered)
        if self.low is not None and self.high is not None:
            scores |= measures.interval_scores(self.true, self.low, self.high)
        return scores
