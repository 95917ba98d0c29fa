"""Classify every post of a source once, and keep what is needed to aggregate them in any way."""

from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor

from sqdl.analysis.source import Source
from sqdl.analysis.workers import map_chunks
from sqdl.errors import SqdlError
from sqdl.evaluation.samples import Samples
from sqdl.pipeline.pipeline import Pipeline
from sqdl.quantifiers.base import Evidence
from sqdl.text.posts import Posts

MAX_GROUPS = 200_000


@dataclass
class Scan:
    rows: pl.Series
    keys: pl.DataFrame  # the distinct groups and periods, which `key_of_post` indexes
    key_of_post: Tensor
    evidence: Evidence

    def samples(self, columns: list[str]) -> tuple[pl.DataFrame, Samples]:
        """The sorted distinct values of some key columns, and the posts that have each."""
        if not columns:
            return pl.DataFrame({"sample": [0]}), Samples.from_groups(self.key_of_post * 0)
        names = self.keys.select(columns).unique().sort(columns).with_row_index("sample")
        of_key = self.keys.join(names, on=columns, maintain_order="left")["sample"]
        return names, Samples.from_groups(of_key.cast(pl.Int64).to_torch()[self.key_of_post])


def scan(pipeline: Pipeline, source: Source, scheduler: str | None) -> Scan:
    rows, key_of_post, parts = [], [], []
    columns, keys = [*source.key_columns, "all"], None
    for chunk, evidence in map_chunks(_evidence, pipeline, source.chunks(), scheduler):
        own = chunk.with_columns(all=True).select(columns)
        keys = (own if keys is None else pl.concat([keys, own])).unique(maintain_order=True)
        if len(keys) > MAX_GROUPS:
            raise SqdlError(
                f"There are more than {MAX_GROUPS:,} groups. Group by a column with fewer "
                "values, or use longer periods."
            )
        positions = own.join(keys.with_row_index("key"), on=columns, maintain_order="left")["key"]
        key_of_post.append(positions.cast(pl.Int64).to_torch())
        rows.append(chunk["row"])
        parts.append(evidence)
    assert keys is not None
    joined = Evidence(*map(torch.cat, zip(*parts, strict=True)))
    return Scan(pl.concat(rows), keys, torch.cat(key_of_post), joined)


def _evidence(pipeline: Pipeline, posts: pl.DataFrame) -> Evidence:
    return pipeline.evidence(Posts(posts))
