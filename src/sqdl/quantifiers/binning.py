"""Turn the most telling feature columns into small whole numbers."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sqdl.components import Component, saved
from sqdl.errors import require_range
from sqdl.features.base import Matrix, dense
from sqdl.features.ranking import information_gain
from sqdl.quantifiers.base import Classified, Heldout


@dataclass
class Binning(Component, id="binning"):
    """Equally filled bins; a word's column, being mostly zero, just shows whether it is there."""

    columns: int
    bins: int

    chosen_: np.ndarray = saved()
    edges_: Tensor = saved()

    def fit(self, heldout: Heldout) -> "Binning":
        require_range("quantifier.columns", self.columns, 1, 2_000)
        require_range("quantifier.bins", self.bins, 2, 100)
        vectors: Matrix = heldout.vectors()
        gains = information_gain(vectors, heldout.labels.cpu().numpy())
        self.chosen_ = np.sort(np.argsort(-gains, kind="stable")[: self.columns])
        levels = np.arange(1, self.bins) / self.bins
        edges = np.quantile(dense(vectors[:, self.chosen_]), levels, axis=0, method="lower").T
        if sparse.issparse(vectors):
            edges[:, 0] = np.minimum(edges[:, 0], 0)
        self.edges_ = torch.from_numpy(np.ascontiguousarray(edges)).float()
        return self

    def __call__(self, posts: Classified) -> Tensor:
        values = torch.tensor(dense(posts.vectors()[:, self.chosen_])).float().T.contiguous()
        bins = torch.searchsorted(self.edges_, values, out_int32=True).T
        return bins.to(posts.probabilities.device, torch.uint8).contiguous()
