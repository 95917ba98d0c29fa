import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import softmax

from sqdl.quantifiers.base import Heldout


def make_posts(count, shares, seed, strength=1.6, topics=0, topic_bias=0.0):
    """Gaussian classes with Bayes-optimal probabilities. A topic adds words and a bias."""
    rng, shares = np.random.default_rng(seed), np.array(shares)
    classes, groups = len(shares), rng.integers(topics, size=count) if topics else None
    odds = np.log(shares) + rng.gumbel(size=(count, classes))
    sketch = rng.normal(0, 14, (count, 48))
    sketch[:, -1] = rng.normal(20, 8, count)
    bias = 0
    if topics:
        odds += rng.normal(0, 1, (topics, classes))[groups]
        bias = rng.normal(0, topic_bias, (topics, classes))[groups]
        sketch[:, :-1] += rng.normal(0, 4.5, (topics, 47))[groups]
    labels = odds.argmax(1)
    signal = strength * np.eye(classes)[labels] + rng.normal(size=(count, classes)) + bias
    return Heldout(
        probabilities=torch.tensor(softmax(strength * signal + np.log(shares), axis=1)).float(),
        sketch=torch.tensor(sketch).to(torch.int8),
        vectors=lambda: signal.astype(np.float32),
        labels=torch.from_numpy(labels),
        groups=groups,
        families=np.arange(count),
        keywords=sparse.csr_matrix((count, 0)),
        training_shares=torch.from_numpy(shares),
        seed=seed,
    )


@pytest.fixture(scope="session")
def posts():
    return make_posts
