"""Audits on published corpora, and their cost: python scripts/audit_cases.py [MODEL]"""

import sys
import tempfile

import numpy as np
import polars as pl
from common import (
    SQDL,
    audited,
    errors,
    experiment,
    generated_posts,
    header,
    process,
    row,
    timed,
    times,
)

import sqdl
from sqdl.data.download import fetch

SEEDS = range(3)


def report(case, model, posts, sheets):
    scores = [errors(model.quantify(posts, by="group", labels=sheet), posts) for sheet in sheets]
    row(case, *np.mean(scores, axis=0).tolist())


header("case", "AE", "coverage", "width")
for data, plan in [
    ("semeval2017_topics", {"per_group": 10}),
    ("semeval2016_ordinal", {"total": 100}),
]:
    with tempfile.TemporaryDirectory() as folder:
        process(*SQDL, "train", f"data={data}", f"hydra.run.dir={folder}")
        model = sqdl.load(folder)
    corpus = experiment(f"data={data}").data.load(0)
    posts = corpus.test.select(
        "group", "text", label=pl.Series(corpus.classes).gather(corpus.test["label"])
    )
    report(f"{data}, no labels", model, posts, [None])
    report(f"{data}, {plan}", model, posts, [audited(model, posts, **plan, seed=s) for s in SEEDS])

model, day = sqdl.load([*sys.argv[1:], "general"][0]), pl.col("tweet_created").str.head(10)
posts = pl.read_csv(fetch("airline/Tweets.csv")).select(
    "text", label="airline_sentiment", group=pl.col("airline") + " " + day, early=day < "2015-02-21"
)
early, late = (posts.filter(pl.len().over("group") >= 25, early=side) for side in (True, False))
report("airline from 21 February, no labels", model, late, [None])
report(
    "the same, 240 earlier labels",
    model,
    late,
    [audited(model, early, total=240, seed=s) for s in SEEDS],
)

posts = generated_posts(400_000).with_columns(group=pl.int_range(pl.len()) % 2_000)
sheet = audited(model, posts, total=300)
plain, labelled = (
    timed(lambda given=given: model.quantify(posts, by="group", labels=given), 2)[1]
    for given in (None, sheet)
)
print(f"\n400,000 posts in 2,000 groups: {plain:.1f} s, {times(labelled / plain)} with 300 labels.")
