"""Cut the scored posts into cells by some of their columns."""

from functools import cached_property

import numpy as np
import polars as pl
import torch
from scipy import sparse

from sqdl.analysis.scoring import ScoredPosts
from sqdl.analysis.topics import SEPARATOR
from sqdl.data.reading.labels import label_key
from sqdl.evaluation.samples import Samples
from sqdl.uncertainty.cells import Cells, Growing, Scored

_SLICE = 100_000  # posts at a time, to bound memory


class Grouping:
    """A post lies in one cell. A group is one cell, or for a topic all cells that have it."""

    def __init__(self, table: ScoredPosts, columns: list[str]):
        self.table, self.columns = table, columns
        keys = table.posts.select(*columns, all=pl.repeat(True, pl.len()))
        distinct = pl.concat(part.unique() for part in keys.iter_slices(_SLICE))
        self.cell_names = distinct.unique().sort(keys.columns).with_row_index("cell")
        cells = (
            part.join(self.cell_names, on=keys.columns, maintain_order="left")["cell"]
            for part in keys.iter_slices(_SLICE)
        )
        self.cell_of_post = pl.concat(cells).cast(pl.Int32).to_numpy(writable=True)
        pairs = self.cell_names
        if "topic" in columns:
            pairs = pairs.with_columns(pl.col("topic").str.split(SEPARATOR)).explode("topic")
        self.names = pairs.select(keys.columns).unique().sort(keys.columns).with_row_index("group")
        places = pairs.join(self.names, on=keys.columns).select("group", "cell").to_numpy()
        self.members = sparse.csr_matrix((np.ones(len(places)), places.T.astype(int)))

    @cached_property
    def sizes(self) -> np.ndarray:
        return (self.members @ np.bincount(self.cell_of_post)).astype(np.int64)

    def posts_in(self, cells: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.cell_of_post, cells))

    def cells(self, others: pl.DataFrame | None = None, scores: Scored | None = None) -> Cells:
        """`others` are posts from elsewhere, with a `sheet` and any columns of groups.

        They follow the file's own posts, in cells of their own.
        """
        names, cell, scored = self.cell_names, self.cell_of_post, self.table.scored
        posts = self.table.posts
        weights = posts["weight"].to_numpy() if "weight" in posts.columns else None
        if others is not None and scores is not None:
            keys = others.select("sheet", *(name for name in self.columns if name in others))
            keys = keys.with_columns(cell=pl.struct(keys.columns).rank("dense") - 1 + len(names))
            names = pl.concat([names, keys.unique().sort("cell")], how="diagonal_relaxed")
            cell, scored = np.append(cell, keys["cell"]), Growing(scored, scores).whole()
            weights = None if weights is None else np.append(weights, np.ones(len(others)))

        def levels(column: str) -> np.ndarray:
            """A cell that lacks the column is on a level of its own."""
            value = pl.col(column).cast(pl.String)
            first = value.str.split(SEPARATOR).list.first()
            key = pl.coalesce(label_key(first), SEPARATOR + pl.col("cell").cast(pl.String))
            return names.select(key.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()

        times = [column for column in self.columns if column in ("period", "after")]
        groups = [levels(column) for column in self.columns if column not in times]
        samples = Samples.from_groups(torch.from_numpy(cell))
        return Cells(scored, samples, groups, levels(times[0]) if times else None, weights)
