"""A label and class probabilities for every post."""

from collections.abc import Iterator

import polars as pl
from torch import Tensor

from sqdl.analysis.cuts import chunks_noting_cuts
from sqdl.analysis.source import Source, user_names
from sqdl.analysis.workers import map_chunks
from sqdl.pipeline.pipeline import Pipeline
from sqdl.text.posts import Posts


def predictions(
    pipeline: Pipeline, source: Source, scheduler: str | None
) -> Iterator[pl.DataFrame]:
    classes = pl.Series("predicted", pipeline.classes)
    for chunk, probabilities in map_chunks(
        class_probabilities, pipeline, chunks_noting_cuts(source, pipeline), scheduler
    ):
        columns = pl.from_numpy(
            probabilities.numpy(), [f"p_{name}" for name in classes], orient="row"
        )
        best = classes.gather(probabilities.argmax(1).numpy())
        yield user_names(chunk.select("row", "^source:.*$").with_columns(best, *columns))


def class_probabilities(pipeline: Pipeline, posts: pl.DataFrame) -> Tensor:
    return pipeline.predict(Posts(posts))
