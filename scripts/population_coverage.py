"""Sample posts from a labelled corpus, and check `population=True` against the whole corpus.

Usage: python scripts/population_coverage.py [TRIALS]. Widths are compared with ppi_py's.
"""

import logging
import sys
from collections import defaultdict

import numpy as np
from common import distinct_airline_posts, header, row
from ppi_py import ppi_mean_ci
from scipy.stats import binomtest

import sqdl

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
POSTS, LABELS, LEVEL = 600, 100, 0.9
logging.disable(logging.WARNING)
model = sqdl.load("general")
corpus = distinct_airline_posts()
rng = np.random.default_rng(0)
# Weights that go with the classes, as those of a survey may.
factors = np.where(corpus["label"] == "negative", 1, 2)
corpus = corpus.with_columns(weight=rng.lognormal(0, 0.5, len(corpus)) * factors)
is_class = 1.0 * (corpus["label"].to_numpy()[:, None] == model.classes)
scores = model.predict(corpus.select("text")).select(f"p_{name}" for name in model.classes)
scores, weights = scores.to_numpy().astype(float), corpus["weight"].to_numpy()
outcomes = defaultdict(list)


def note(name, bounds, weight=None):
    true = np.average(is_class, axis=0, weights=weights if weight else None)
    low, high = np.array(bounds).T
    outcomes[name].append([((low <= true) & (true <= high)).mean(), (high - low).mean()])


def ours(posts, labels, weight=None, **options):
    shares = model.quantify(
        posts.drop("label"), labels=labels, weight=weight, population=True, **options
    )
    return shares.select("low", "high").to_numpy()


gaps = []
for _ in range(TRIALS):
    drawn = rng.choice(len(corpus), POSTS, replace=False)
    posts, known, others = corpus[drawn], drawn[:LABELS], drawn[LABELS:]
    labels = posts.select("text", "label")
    for weight in (None, "weight"):
        name = "sqdl, weighted" if weight else "sqdl"
        note((LABELS, name), ours(posts, labels[:LABELS], weight, labels_are_random=True), weight)
        note((POSTS, name), bounds := ours(posts, labels, weight), weight)
        if not weight:
            tests = [binomtest(int(count), POSTS) for count in is_class[drawn].sum(0)]
            wilson = [test.proportion_ci(LEVEL, "wilson") for test in tests]
            note((POSTS, "Wilson"), wilson)
            gaps.append(np.abs(bounds - wilson).max())
    ppi = [
        np.ravel(ppi_mean_ci(true[known], score[known], score[others], alpha=1 - LEVEL))
        for true, score in zip(is_class.T, scores.T, strict=True)
    ]
    note((LABELS, "ppi_py"), ppi)

header(f"labels of {POSTS} posts", "method", "coverage", "width in points")
for (count, name), values in sorted(outcomes.items()):
    coverage, width = np.mean(values, axis=0)
    row(str(count), name, f"{coverage:.1%}", f"{100 * width:.1f}")
print(f"\nThe largest gap to a bound of Wilson's is {100 * max(gaps):.2f} points.")
