"""A table of posts together with its tokens, so that nothing is tokenised twice."""

import hashlib
from functools import cached_property

import numpy as np
import polars as pl

from sqdl.data.corpus import group_codes
from sqdl.text.tokenize import tokenize
from sqdl.text.tokens import Tokens

_MEANINGFUL_COLUMNS = ["text", "label", "group", "retweets"]


class Posts:
    """`table` has `text`, and may have `label`, `group`, `retweets` and a training `weight`."""

    def __init__(self, table: pl.DataFrame, origin: tuple["Posts", np.ndarray] | None = None):
        self.table = table
        self._origin = origin

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> "Posts":
        return Posts(self.table[rows], (self, rows))

    @cached_property
    def tokens(self) -> Tokens:
        if self._origin is None:
            return tokenize(self.table["text"])
        whole, rows = self._origin
        return whole.tokens.take(rows)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.table["label"].to_numpy(writable=True)

    @property
    def weights(self) -> np.ndarray | None:
        return self.table["weight"].to_numpy() if "weight" in self.table.columns else None

    @cached_property
    def groups(self) -> np.ndarray | None:
        return group_codes(self.table) if "group" in self.table.columns else None

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        columns = [name for name in _MEANINGFUL_COLUMNS if name in self.table.columns]
        for part in self.table.select(columns).iter_slices(100_000):
            digest.update(part.write_ndjson().encode())
        return digest.hexdigest()
