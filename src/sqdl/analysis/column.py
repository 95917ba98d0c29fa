"""`column:NAME`: verdicts or scores that another tool has put in the file, taken as a model."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor

from sqdl.analysis.source import Source
from sqdl.data.corpus import MAX_CLASSES
from sqdl.data.reading.labels import label_key, label_keys, merge_spellings
from sqdl.data.reading.numbers import NumberParser
from sqdl.errors import SqdlError
from sqdl.features.base import Features, Inputs
from sqdl.models.base import Classifier
from sqdl.pipeline.pipeline import UNTESTED, Pipeline
from sqdl.quantifiers.methods.counting import CC
from sqdl.quantifiers.sketches import Sketcher
from sqdl.text.posts import Posts

_SENTIMENTS = ["negative", "neutral", "positive"]
_NEUTRAL_WITHIN = 0.05  # of the scale's half, around its middle: VADER's convention
_SCORE_SHARPNESS = 3.0  # log-odds at the ends of the scale
_SCALE_ENDS = [1, 2, 4, 5, 7, 10, 100]


@dataclass
class Column(Features):
    """Looks up each post's cell among the column's distinct `cells`."""

    name: str
    cells: pl.Series
    probabilities: np.ndarray

    def to_vectors(self, posts: Posts) -> np.ndarray:
        rows = pl.int_range(len(self.cells), eager=True)
        return self.probabilities[posts.table[self.name].replace_strict(self.cells, rows)]


@dataclass
class AsGiven(Classifier):
    def predict(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(inputs).float()


def column_pipeline(source: Source) -> Pipeline:
    """The column's values decide its classes, so it is read once before the posts are scored."""
    [name] = source.options.extra
    chunks = source.chunks()
    counted = pl.concat(chunk[f"extra:{name}"].value_counts(name="n") for chunk in chunks)
    cells, counts = counted.group_by(f"extra:{name}", maintain_order=True).sum()
    numbers = NumberParser(name, lambda: iter([cells]))(cells).fill_nan(None)
    if numbers.count() > numbers.null_count():
        if numbers.has_nulls() or not numbers.is_finite().all():
            odd = cells.filter(~numbers.is_finite().fill_null(False))[0]
            raise SqdlError(
                f"The column '{name}' mixes scores with '{odd}'. Leave such rows out with "
                f"{source.options.spell('where', f'{name}!={odd}')}."
            )
        classes, (probabilities, note) = _SENTIMENTS, _from_scores(numbers.to_numpy())
    else:
        classes, note = _classes(name, merge_spellings(cells, counts)), ""
        keys = cells.to_frame("key").select(label_key(pl.col("key"))).to_numpy()
        probabilities = (keys == np.array(label_keys(classes), dtype=object)).astype(float)
    features = Column(f"extra:{name}", cells, probabilities)
    return Pipeline(classes, features, AsGiven(), Sketcher(), CC(), caveat=note + UNTESTED)


def _classes(name: str, verdicts: pl.Series) -> list[str]:
    """A tool that never said `neutral` here must not keep a person from saying it."""
    spelt = dict(zip(label_keys(verdicts), verdicts, strict=True))
    if set(spelt) <= set(_SENTIMENTS):
        return [spelt.get(key, key) for key in _SENTIMENTS]
    if not 2 <= len(spelt) <= MAX_CLASSES:
        raise SqdlError(
            f"The column '{name}' has {len(spelt):,} distinct values. Name one with scores, or "
            f"with 2 to {MAX_CLASSES} verdicts."
        )
    return sorted(spelt.values())


def _from_scores(scores: np.ndarray) -> tuple[np.ndarray, str]:
    """The scale is the smallest usual one that holds all scores."""
    least, most = scores.min(), np.abs(scores).max()
    high = next((end for end in _SCALE_ENDS if end >= most), most)
    is_rating = least >= 1 and 1 < high <= 10
    high = max(high, 5) if is_rating and most > 3 else most if is_rating else high
    low = -high if least < 0 else int(is_rating)
    signed = (2 * scores - low - high) / (high - low)
    logits = np.stack([-signed - _NEUTRAL_WITHIN, 0 * signed, signed - _NEUTRAL_WITHIN], axis=1)
    note = f"Scores are read on a scale from {low:g} (negative) to {high:g} (positive). "
    return torch.from_numpy(logits * _SCORE_SHARPNESS).softmax(1).numpy(), note
