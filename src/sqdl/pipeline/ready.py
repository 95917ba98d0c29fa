"""A pipeline around a classifier from the hub, for users who have no labels."""

from sqdl.features.base import Plan
from sqdl.features.encoder import Encoder
from sqdl.models.transformer import ReadyClassifier
from sqdl.pipeline.pipeline import UNTESTED, Pipeline
from sqdl.quantifiers.methods.counting import PCC
from sqdl.quantifiers.sketches import Sketcher


def ready_pipeline(name: str) -> Pipeline:
    classifier = ReadyClassifier()
    classes = classifier.adopt(name)
    features = Encoder(name, mark_topic=False)
    features.plan(Plan("subwords", english=True, use_cache=False))
    return Pipeline(classes, features, classifier, Sketcher(), PCC(), caveat=UNTESTED)
