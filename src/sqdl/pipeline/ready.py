"""Models for users who have no labels: those in the package, and classifiers from the hub."""

from pathlib import Path

from sqdl.features.base import Plan
from sqdl.features.encoder import Encoder
from sqdl.models.transformer import ReadyClassifier
from sqdl.pipeline.pipeline import UNTESTED, Pipeline
from sqdl.pipeline.saving import load_pipeline
from sqdl.quantifiers.methods.counting import PCC
from sqdl.quantifiers.sketches import Sketcher

READY_MODELS = ["general", "accurate", "multilingual"]
READY_FOLDER = Path(__file__).with_name("ready_models")


def open_pipeline(name: str) -> Pipeline:
    """`name` is a run's folder, a ready model or `hf:NAME`. A folder that exists wins."""
    if name.startswith("hf:"):
        return hub_pipeline(name.removeprefix("hf:"))
    is_ready = name in READY_MODELS and not Path(name).is_dir()
    return load_pipeline(READY_FOLDER / name if is_ready else name)


def hub_pipeline(name: str) -> Pipeline:
    """`NAME#bad,good` also names the classes."""
    name, _, named = name.partition("#")
    classifier = ReadyClassifier()
    classes = classifier.adopt(name, [each.strip() for each in named.split(",")] if named else None)
    features = Encoder(name, mark_topic=False)
    features.plan(Plan("subwords", english=True, use_cache=False))
    return Pipeline(classes, features, classifier, Sketcher(), PCC(), caveat=UNTESTED)
