"""Fitted features, a classifier and a quantifier: all that a saved model holds."""

from dataclasses import dataclass

from sqdl.components import Component
from sqdl.features.base import Features
from sqdl.models.base import Classifier
from sqdl.quantifiers.base import Classified, Evidence
from sqdl.quantifiers.sketches import Sketcher
from sqdl.text.posts import Posts
from sqdl.uncertainty.estimator import ShareEstimator


@dataclass
class Pipeline(Component, id="pipeline"):
    classes: list[str]
    features: Features
    classifier: Classifier
    sketcher: Sketcher
    estimator: ShareEstimator
    caveat: str | None = None  # shown with every result

    def evidence(self, posts: Posts) -> Evidence:
        form = self.classifier.takes
        inputs = self.features.transform(posts, form)
        classified = Classified(
            self.classifier.predict(inputs),
            self.sketcher.sketch(posts.tokens),
            lambda: inputs if form == "vectors" else self.features.to_vectors(posts),
        )
        return self.estimator.quantifier.evidence(classified)
