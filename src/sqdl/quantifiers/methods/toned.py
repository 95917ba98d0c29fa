"""A quantifier for posts from a corpus that training never saw."""

from dataclasses import dataclass

from torch import Tensor

from sqdl.components import saved
from sqdl.errors import require_range
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.base import Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.reweighting import moments


@dataclass
class Toned(Quantifier, id="toned"):
    """PCC, with each post's odds pushed the way that its sample leans from the held-out posts.

    It is about one step of EMQ. Further steps would also amplify a new corpus's own bias.
    """

    gain: float = 1.2  # 0 is PCC; 1 is EMQ's first step
    shrinkage: float = 25.0  # a sample's tone counts half at this many posts

    usual_: Tensor = saved()

    def __post_init__(self) -> None:
        require_range("quantifier.gain", self.gain, 0, 10)
        require_range("quantifier.shrinkage", self.shrinkage, 0)

    def fit(self, heldout: Heldout) -> None:
        self.usual_ = heldout.probabilities.double().mean(0).clamp(min=1e-9)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        probabilities, sizes = evidence.probabilities.double(), samples.sizes[:, None].double()
        tone = samples.mean(probabilities) / self.usual_.to(probabilities)
        push = tone ** (self.gain * sizes / (sizes + self.shrinkage))
        return normalised(moments(probabilities, samples, push)[0])
