"""The ways of drawing samples from labelled posts."""

import numpy as np
import torch

from sqdl.evaluation.samples import Samples
from sqdl.text.tokens import offsets_of, ranges

_SHUFFLED_POSTS = 20_000  # a small pool needs more shuffles to give varied samples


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
    pools, flat = pools.ravel(), counts.ravel()
    pool_sizes = np.bincount(pool_of_post, minlength=pools.max() + 1)
    # Each draw reads on from a random place in one of a few shuffles of its pool. A shuffle is
    # laid out as a loop, long enough for the largest draw.
    longest = np.zeros_like(pool_sizes)
    np.maximum.at(longest, pools, flat)
    lengths = pool_sizes + longest
    place = ranges(0 * lengths, lengths) % np.repeat(pool_sizes, lengths)
    loops = np.repeat(offsets_of(pool_sizes)[:-1], lengths) + place
    shuffles = int(np.clip(_SHUFFLED_POSTS // len(posts), 2, 64))
    orders = np.argsort(pool_of_post + rng.random((shuffles, len(posts))))
    starts = offsets_of(lengths)[pools] + (rng.random(len(flat)) * pool_sizes[pools]).astype(int)
    starts += len(loops) * rng.integers(shuffles, size=len(flat))
    drawn = posts[orders[:, loops]].ravel().take(ranges(starts, flat))
    return Samples(torch.from_numpy(drawn).long(), torch.from_numpy(counts.sum(axis=1)))
