"""The networks of a run's folds, answering together."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sqdl.features.base import Form, Inputs
from sqdl.models.base import Classifier
from sqdl.models.network import Network


@dataclass
class Committee(Classifier, id="committee"):
    members: list[Network]

    @property
    def takes(self) -> Form:  # type: ignore[override]
        return self.members[0].takes

    def predict(self, inputs: Inputs) -> Tensor:
        """Log-odds are averaged, which keeps them as bold as those that the quantifier learned."""
        answers = torch.stack([member.predict(inputs) for member in self.members])
        return answers.clamp(min=1e-12).log().mean(0).softmax(1)
