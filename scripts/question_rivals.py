"""Set `custom` beside what a user would otherwise do: python scripts/question_rivals.py FILE...

The rival is a logistic regression on MiniLM's embeddings of as many random labels, whose
cross-fitted answers PPI++ then corrects in each group. Files have `group`, `label` and `text`.
"""

import sys
from collections import defaultdict

import numpy as np
import polars as pl
from common import audited, errors, for_corpus, header, row, timed
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

LABELS, SEEDS = 100, range(3)


def cross_fitted(vectors, answers, labelled):
    """Return all posts' probabilities. A labelled post's come from the folds without it."""
    folds = list(KFold(5).split(labelled))
    each = np.zeros((len(folds), *answers.shape))
    for found, (fit, _) in zip(each, folds, strict=True):
        rows = labelled[fit]
        model = LogisticRegression(C=10).fit(vectors[rows], answers[rows].argmax(1))
        found[:, model.classes_] = model.predict_proba(vectors)
    probabilities = each.mean(0)
    for found, (_, held) in zip(each, folds, strict=True):
        probabilities[labelled[held]] = found[labelled[held]]
    return probabilities


def rivals(posts, vectors, seed):
    classes, groups = posts["label"].unique().sort(), posts["group"].to_numpy()
    answers = (posts["label"].to_numpy()[:, None] == classes.to_numpy()).astype(float)
    labelled = np.random.default_rng(seed).permutation(len(posts))[:LABELS]
    probabilities, rows = cross_fitted(vectors, answers, labelled), defaultdict(list)
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        known, unknown = np.intersect1d(own, labelled), np.setdiff1d(own, labelled)
        for at, name in enumerate(classes):
            plain, corrected = probabilities[own, at].mean(), None
            if len(known) > 1:
                given = answers[known, at], probabilities[known, at], probabilities[unknown, at]
                # PPI++ cannot tune its weight for a class that is never predicted.
                lam = None if probabilities[own, at].any() else 0
                bounds = (bound.item() for bound in ppi_mean_ci(*given, alpha=0.1, lam=lam))
                share = ppi_mean_pointestimate(*given, lam=lam).item()
                corrected = np.clip([share, *bounds], 0, 1)
            rows["MiniLM and a regression"].append((group, name, plain, np.nan, np.nan))
            values = (plain, 0.0, 1.0) if corrected is None else corrected
            rows["the same, then PPI++"].append((group, name, *values))
    columns = ["group", "class", "share", "low", "high"]
    return {name: pl.DataFrame(each, columns, orient="row") for name, each in rows.items()}


encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
found = defaultdict(list)
for file in sys.argv[1:]:
    posts = pl.read_csv(file, infer_schema=False)
    vectors, encoding = timed(lambda posts=posts: encoder.encode(posts["text"].to_list()))
    model = for_corpus(None, posts)
    for seed in SEEDS:
        sheet = audited(model, posts, total=LABELS, seed=seed)
        shares, seconds = timed(lambda m=model, p=posts, s=sheet: m.quantify(p, "group", labels=s))
        found["custom"].append([*errors(shares, posts), seconds])
        tables, seconds = timed(lambda p=posts, v=vectors, s=seed: rivals(p, v, s))
        for name, shares in tables.items():
            found[name].append([*errors(shares, posts), encoding + seconds])

header("method", "AE", "coverage", "width", "seconds")
for name, scores in found.items():
    row(name, *np.mean(scores, axis=0).tolist())
