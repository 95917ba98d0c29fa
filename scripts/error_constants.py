"""Derive the error model's constants: python scripts/error_constants.py [LABELLED.csv ...]

Models are scored on corpora that they did not learn from, and each constant gets the value under
which 300 labels of each corpus are likeliest. The pool has no long posts, so `longer` needs files
(group, label, text) that do. Its value is also shown with each of those files left out.
"""

import sys
import tempfile
from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl
from common import SQDL, experiment, header, process, row

import sqdl
from sqdl.data.semeval import _read_file
from sqdl.text import vader
from sqdl.text.tokenize import tokenize
from sqdl.uncertainty.error_model import ErrorModel

LABELS, POSTS, GROUPS = 300, 3_000, 20
HALVES = [
    ["goemotions", "cebab", "vader_tweets", "vader_films", "sentfin", "premo"],
    ["dynasent", "vader_products", "vader_editorials", "newsmtsc", "senti4sd"],
]
OF_FILES = ["tone_gain", "same_corpus", "other_corpus", "corpus_distance", "subject", "slope"]
OF_FILES += ["mixing", "level_slope", "tone_slope", "anchor_slope", "length_slope"]
OF_PERIODS = ["group_share", "period_share"]
STEPS = (1 / 3, 2 / 3, 1, 1.5, 3)


def by_keyword(name):
    """A corpus with no groups of its own, cut by common words that carry no sentiment."""
    corpus = experiment(f"data={name}").data.load(0)
    posts = corpus.train.select(
        "text", label=pl.Series(corpus.classes).gather(corpus.train["label"])
    )
    posts = posts.sample(min(len(posts), 4 * POSTS), seed=0)
    words = posts["text"].str.to_lowercase().str.extract_all(r"\b[a-z]{5,}\b")
    common = pl.Series([word for word, _ in Counter(words.explode().drop_nulls()).most_common(80)])
    common = common.filter(vader.lexicon().valence(common) == 0)[15 : 15 + GROUPS]
    group = words.list.set_intersection(common.to_list()).list.sort().list.first()
    return posts.with_columns(group=group).drop_nulls().head(POSTS)


def semeval_topics(part):
    """Real topics, with the time that a tweet's id holds."""
    posts = _read_file(f"semeval2016/twitter-2016{part}-CE.txt", ["id", "group", "label", "text"])
    sign = pl.col("label").cast(int).sign()
    return posts.filter(pl.col("group").rank("dense") <= 30).with_columns(
        label=sign.replace_strict({-1: "negative", 0: "neutral", 1: "positive"}),
        time=pl.from_epoch(pl.col("id").cast(int) // 2**22 + 1_288_834_974_657, "ms"),
    )


class Case:
    def __init__(self, model, posts, every=None, count=LABELS):
        labels = posts.sample(min(count, len(posts)), seed=0).select("text", "label")
        options = {"labels": labels, "labels_are_random": True}
        analysis = model._analyse(model._source(posts, {}, "group", every), options)
        self.pipeline = replace(analysis.pipeline, error_model=copy(analysis.pipeline.error_model))
        self.given = analysis.labels.for_posterior(analysis.by(analysis.table.keys).grouping)
        self.fitted = {k: v for k, v in vars(self.pipeline.error_model).items() if k[-1] == "_"}

    def evidence(self, constants):
        errors = self.pipeline.error_model
        vars(errors).update(constants | self.fitted)
        lasting, passing = self.fitted.get("new_subject_", ErrorModel.new_subject_)
        errors.new_subject_ = (lasting + constants["subject"] - ErrorModel.subject, passing)
        return self.pipeline.quantify(*self.given).corrections.log_evidence


def derive(constants, names, cases, rounds=1):
    for name in names * rounds:
        values = [constants[name] * step for step in STEPS]
        values = [value for value in values if value < 0.95 or not name.endswith("share")]
        fits = np.array([[case.evidence(constants | {name: v}) for v in values] for case in cases])
        constants[name] = likeliest(values, fits.sum(0))
        row(name, getattr(ErrorModel, name), constants[name], float(np.ptp(fits.sum(0))))
    return values, fits


def likeliest(values, fits):
    chances = np.exp(fits - fits.max())
    return float(np.exp(np.log(values) @ chances / chances.sum()))


def trained(folder, name, *overrides):
    process(*SQDL, "train", *overrides, f"hydra.run.dir={folder}/{name}")
    return sqdl.load(f"{folder}/{name}")


with tempfile.TemporaryDirectory() as folder:
    tweets = trained(folder, "tweets", "data=semeval2017")
    halves = [
        trained(
            folder,
            at,
            "experiment=ready_general",
            f"data.sources=[{','.join(half)}]",
        )
        for at, half in enumerate(HALVES)
    ]
pool = {name: by_keyword(name) for half in HALVES for name in half}
topics = [semeval_topics(part) for part in ("train", "test")]
cases = [Case(tweets, posts) for posts in pool.values()]
for model, unknown, real in zip(halves, reversed(HALVES), topics, strict=True):
    cases += [Case(model, posts) for posts in [*map(pool.get, unknown), real]]

names = [*OF_FILES, *OF_PERIODS, "softening", "longer"]
constants = {name: getattr(ErrorModel, name) for name in names}
header("constant", "in use", "derived", "log evidence at stake")
derive(constants, OF_FILES, cases)
weekly = [Case(model, posts, "1w", 2_000) for model in halves for posts in topics]
derive(constants, OF_PERIODS, weekly)

counted = []
for posts in [*pool.values(), *topics]:
    score = vader.score(tokenize(posts["text"]), vader.lexicon()).compound
    verdict = pl.Series(["negative", "neutral", "positive"]).gather(
        np.digitize(score, [-0.05, 0.05])
    )
    counted.append(Case(sqdl.load("column:vader"), posts.with_columns(vader=verdict)))
derive(constants, ["softening"], counted)

if files := sys.argv[1:]:
    long = [Case(tweets, pl.read_csv(file, infer_schema=False)) for file in files]
    values, fits = derive(constants, ["longer"], long)
    without = [likeliest(values, fits.sum(0) - own) for own in fits]
    print(f"With one file left out, longer is {min(without):.2f} to {max(without):.2f}.")
