"""Many samples of posts, as one batch of tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, one_hot, pad

_CPU_BLOCK_CELLS = 1 << 19  # keeps a block in the cache
_GPU_BLOCK_CELLS = 1 << 23  # a GPU takes about as long to start on a block as to finish it
# Samples in one block are padded to the longest, which has at most 2 ** this times their size.
_CPU_SIZE_RANGE, _GPU_SIZE_RANGE = 0.5, 4


def block_cells(values: Tensor) -> int:
    """Return how many numbers to work on at once on this tensor's device, to bound memory."""
    return _CPU_BLOCK_CELLS if values.is_cpu else _GPU_BLOCK_CELLS


@dataclass(frozen=True)
class Samples:
    """Sample `s` holds the next `sizes[s]` entries of `posts`. No sample is empty."""

    posts: Tensor
    sizes: Tensor

    @classmethod
    def from_matrix(cls, posts: Tensor) -> "Samples":
        return cls(posts.flatten(), posts.new_full((len(posts),), posts.shape[1]))

    @classmethod
    def consecutive(cls, sizes: list[int]) -> "Samples":
        """Return samples of these sizes, whose posts follow one another."""
        return cls(torch.arange(sum(sizes)), torch.tensor(sizes))

    @classmethod
    def from_groups(cls, groups: Tensor) -> "Samples":
        """One sample per distinct value, in ascending order."""
        ordered, posts = groups.sort(stable=True)
        return cls(posts, ordered.unique_consecutive(return_counts=True)[1])

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        return cls(torch.cat([p.posts for p in parts]), torch.cat([p.sizes for p in parts]))

    def __len__(self) -> int:
        return self.sizes.shape[0]

    def to(self, device: torch.device) -> "Samples":
        return Samples(self.posts.to(device), self.sizes.to(device))

    @cached_property
    def starts(self) -> Tensor:
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def owner(self) -> Tensor:
        """The sample that each entry belongs to."""
        return torch.repeat_interleave(self.sizes)

    def mean(self, values: Tensor) -> Tensor:
        """Each sample's mean of a table with one row per post, in double precision."""
        if len(self) == 1 and self.posts.shape[0] * values.shape[1] <= _CPU_BLOCK_CELLS:
            # One small sample is added up before the batch's kernel would be ready.
            return values.index_select(0, self.posts).mean(0, keepdim=True, dtype=torch.float64)
        columns = max(1, 16 * _CPU_BLOCK_CELLS // len(values))
        totals = [self._total(part.contiguous()) for part in values.split(columns, dim=1)]
        return torch.cat(totals, dim=1) / self.sizes[:, None]

    def shares(self, labels: Tensor, classes: int) -> Tensor:
        return self.mean(one_hot(labels, classes))

    def blocks(self, width: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Samples of like size as padded matrices: which samples, their posts, each one's weight.

        Weights sum to 1 in each sample and are 0 on padding. `width` is the cells needed per post.
        """
        count, device = len(self), self.posts.device
        size = self.posts.shape[0] // count
        if count == 1 or bool((self.sizes == size).all()):  # nothing to sort or to pad
            step = max(1, block_cells(self.posts) // (size * width))
            for start in range(0, count, step):
                end = min(start + step, count)
                posts = self.posts[start * size : end * size].reshape(-1, size)
                weights = torch.full_like(posts, 1 / size, dtype=torch.float64)
                yield torch.arange(start, end, device=device), posts, weights
            return
        size_range = _CPU_SIZE_RANGE if self.sizes.is_cpu else _GPU_SIZE_RANGE
        size_class = self.sizes.double().log2().div(size_range).ceil()
        for value in size_class.unique():
            alike = (size_class == value).nonzero().flatten()
            longest = int(self.sizes[alike].max())
            place = torch.arange(longest, device=device)
            for which in alike.split(max(1, block_cells(place) // (longest * width))):
                sizes = self.sizes[which, None]
                entries = place.minimum(sizes - 1).add_(self.starts[which, None])
                posts = self.posts.index_select(0, entries.flatten()).view_as(entries)
                yield which, posts, torch.where(place < sizes, 1 / sizes.double(), 0)

    def _total(self, values: Tensor) -> Tensor:
        """The fast kernel is single precision, so it adds up short runs only."""
        runs, run_starts = self._runs
        partial = embedding_bag(self.posts, values.float(), run_starts, mode="sum").double()
        return partial.new_zeros(len(self), values.shape[1]).index_add_(0, runs, partial)

    @cached_property
    def _runs(self) -> tuple[Tensor, Tensor]:
        length = 128
        counts = (self.sizes + length - 1) // length
        runs = torch.repeat_interleave(counts)
        within = torch.arange(len(runs), device=runs.device) - pad(counts.cumsum(0), (1, 0))[runs]
        return runs, self.starts[runs] + within * length
