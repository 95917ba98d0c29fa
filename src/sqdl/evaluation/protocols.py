"""The ways of drawing samples from labelled posts."""

import numpy as np
import torch

from sqdl.evaluation.samples import Samples
from sqdl.text.tokens import ranges


def natural(count: int) -> Samples:
    return Samples(torch.arange(count), torch.tensor([count]))


def app(labels: np.ndarray, samples: int, size: int | np.ndarray, seed: int) -> Samples:
    """The artificial-prevalence protocol: shares uniform on the simplex of the classes present."""
    rng = np.random.default_rng(seed)
    present = np.bincount(labels) > 0
    shares = np.zeros((samples, len(present)))
    shares[:, present] = rng.dirichlet(np.ones(present.sum()), samples)
    sizes = np.broadcast_to(size, samples)[:, None]
    # Rounding the running total at a random threshold favours no class.
    cumulative = np.floor(shares.cumsum(axis=1).clip(max=1) * sizes + rng.random((samples, 1)))
    counts = np.diff(cumulative.clip(max=sizes).astype(np.int64), axis=1, prepend=0)
    pools = np.broadcast_to(np.arange(len(present)), counts.shape)
    return draw(np.arange(len(labels)), labels, pools, counts, rng)


def draw(
    posts: np.ndarray,
    pool_of_post: np.ndarray,
    pools: np.ndarray,
    counts: np.ndarray,
    rng: np.random.Generator,
) -> Samples:
    """Sample `s` takes `counts[s, k]` posts from pool `pools[s, k]`.

    No post repeats within a sample until its pool is used up.
    """
    pool_sizes = np.bincount(pool_of_post, minlength=pools.max() + 1)
    pool_starts = np.cumsum(pool_sizes) - pool_sizes
    # Each draw reads on from a random place in one of several shuffles of its pool.
    shuffles = np.stack(
        [posts[np.argsort(pool_of_post + rng.random(len(posts)))] for _ in range(_shuffles(posts))]
    )
    pools, flat = pools.ravel(), counts.ravel()
    pool = np.repeat(pools, flat)
    place = ranges(rng.integers(pool_sizes[pools].clip(min=1)), flat) % pool_sizes[pool]
    shuffle = np.repeat(rng.integers(len(shuffles), size=len(flat)), flat)
    drawn = shuffles[shuffle, pool_starts[pool] + place]
    return Samples(torch.from_numpy(drawn).long(), torch.from_numpy(counts.sum(axis=1)))


def _shuffles(posts: np.ndarray) -> int:
    """A small pool needs more of them to give varied samples."""
    return int(np.clip(100_000 // len(posts), 2, 64))
