"""What the rest of sqdl knows of any model."""

from typing import ClassVar

from torch import Tensor

from sqdl.components import Component
from sqdl.features.base import Form, Inputs


class Classifier(Component):
    """A trained model."""

    takes: ClassVar[Form] = "vectors"

    def predict(self, inputs: Inputs) -> Tensor:
        """Class probabilities. A post's row never depends on the other posts."""
        raise NotImplementedError
