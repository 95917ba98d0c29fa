"""What the benchmarks share. They need SQDL_DATA_DIR, or a network to download the corpora."""

import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from copy import copy
from dataclasses import replace

import hydra
import numpy as np
import polars as pl
import torch

import sqdl
from sqdl.cache import digest
from sqdl.data.download import fetch
from sqdl.experiments import entry  # noqa: F401  (registers a resolver)
from sqdl.experiments.build import build_experiment
from sqdl.features.embedding_store import EmbeddingStore
from sqdl.features.encoder import Encoder
from sqdl.pipeline.pipeline import Pipeline
from sqdl.pipeline.ready import READY_MODELS
from sqdl.text import vader
from sqdl.text.posts import Posts
from sqdl.text.tokenize import tokenize

TOKEN = r"\w+(?:'\w+)*|\S"  # for baselines: ours keeps punctuation and emoji, so theirs does too
SQDL = [sys.executable, "-m", "sqdl"]
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def experiment(*overrides):
    with hydra.initialize_config_module("sqdl.conf", version_base="1.3"):
        config = hydra.compose("train", list(overrides), return_hydra_config=True)
    return build_experiment(config, dict(config.hydra.runtime.choices))


def classified(*overrides):
    """The corpus, and its held-out and test posts as a scikit-learn model sees them."""
    from sqdl.training.data_module import PostData
    from sqdl.training.estimator_module import EstimatorModule

    setup = experiment(*overrides)
    data = PostData(setup, setup.load_corpus())
    module = EstimatorModule(setup.model, data)
    module.training_step(None, 0)
    heldout, posts = data.heldout(module.validation_step(None, 0)), Posts(data.corpus.test)
    parts = (data.prepared.features, module.classifier, data.sketcher, setup.quantifier)
    test = Pipeline(data.corpus.classes, *parts).classify(posts, data.prepared.transform(posts))
    labels = torch.from_numpy(posts.labels)
    return data.corpus, heldout, replace(heldout, **vars(test), labels=labels, groups=posts.groups)


def corpus_test_posts(name):
    """Return a published corpus's test set as a user's file: `group`, `label` and `text`."""
    corpus = experiment(f"data={name}").data.load(0)
    group = "group" if "group" in corpus.test.columns else pl.lit("all")
    labels = pl.Series(corpus.classes).gather(corpus.test["label"])
    return corpus.test.select("text", group=group, label=labels)


def distinct_airline_posts():
    """Return the airline corpus as `text` and `label`, with each text once."""
    tweets = pl.read_csv(fetch("airline/Tweets.csv"))
    posts = tweets.select("text", label="airline_sentiment")
    return posts.unique("text", keep="first", maintain_order=True)


def open_rater(rater):
    """Open a ready model, or one that stands for the `trained` or the `untested` ones."""
    if rater == "custom":
        return None  # it needs each corpus's classes
    if rater == "untested":
        return sqdl.load("column:answer")
    if rater == "trained":
        with tempfile.TemporaryDirectory() as folder:
            process(*SQDL, "train", "data=semeval2017", f"hydra.run.dir={folder}")
            return sqdl.load(folder)
    model = sqdl.load(rater)
    features = model._rater.pipeline.features
    if isinstance(encoder := getattr(features, "parts", {}).get("encoder", features), Encoder):
        # The same corpora are read many times, so their embeddings are kept on disk.
        encoder._shared.store = EmbeddingStore(digest(encoder.outside_inputs(), rater))
    return model


def for_corpus(model, posts):
    return model or sqdl.load("custom", classes=posts["label"].unique().sort().to_list())


def read_corpus(path, rater):
    """Read a labelled file. An untested rater gets its `answer`s, or else VADER's verdicts."""
    posts = pl.read_csv(path, infer_schema=False)
    if rater != "untested" or "answer" in posts.columns:
        return posts
    scores = vader.score(tokenize(posts["text"]), vader.lexicon()).compound
    verdicts = pl.Series(["negative", "neutral", "positive"])
    return posts.with_columns(answer=verdicts.gather(np.digitize(scores, [-0.05, 0.05])))


def with_variances(pipeline, variances):
    """Return the pipeline as it would have been built with other fitted values."""
    error_model, quantifier = copy(pipeline.error_model), copy(pipeline.quantifier)
    error_model.variances = variances
    if error_model.rater in READY_MODELS:
        quantifier.gain = variances.file_gain
    return replace(pipeline, error_model=error_model, quantifier=quantifier)


def audited(model, posts, **plan):
    sheet = model.audit(posts.select("group", "text"), by="group", **plan)
    return sheet.with_columns(label=posts["label"].gather(sheet["row"]))


def errors(shares, posts):
    """AE, coverage and width, against the labels of `posts`."""
    true = posts.group_by("group", pl.col("label").alias("class")).len()
    true = true.with_columns(true=pl.col("len") / pl.col("len").sum().over("group"))
    true, both = pl.col("true").fill_null(0), shares.join(true, ["group", "class"], "left")
    inside = true.is_between(pl.col("low") - 1e-6, pl.col("high") + 1e-6)
    return (
        both.select((pl.col("share") - true).abs(), inside, pl.col("high") - pl.col("low"))
        .mean()
        .row(0)
    )


def timed(work, repeats=1):
    """The result, and the best time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def in_turns(works, repeats):
    """`timed` for each. They take turns, so that a slow spell of the machine meets them all."""
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    return [min(own, key=lambda run: run[1]) for own in zip(*rounds, strict=True)]


# A small parent, because a child's peak memory starts from that of the process that forked it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def process(*command, **environment):
    """Seconds and peak gigabytes of a whole process."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def generated_posts(count, seed=0):
    """Distinct labelled posts: halves of two real posts of one class, and often a new name."""
    parts = [experiment(f"data={name}").data.load(0) for name in ("semeval2017", "airline")]
    real = pl.concat(part.train.select("text", "label") for part in parts).sort(
        "label", maintain_order=True
    )
    words = pl.col("text").str.replace_all(r"\s+", " ").str.split(" ")
    middle = words.list.len() // 2
    heads, tails = real.select(
        words.list.head(middle).list.join(" "), tail=words.list.slice(middle).list.join(" ")
    )
    rng, labels, spare = np.random.default_rng(seed), real["label"].to_numpy(), int(1.05 * count)
    first, sizes = rng.integers(len(real), size=spare), np.bincount(labels)
    second = (sizes.cumsum() - sizes)[labels[first]] + rng.integers(sizes[labels[first]])
    name = pl.Series(rng.integers(count // 2, size=spare)).cast(pl.String)
    mention = pl.select(
        pl.when(pl.Series(rng.random(spare) < 0.4)).then(" @user" + name).otherwise(pl.lit(""))
    ).to_series()
    posts = pl.DataFrame(
        {
            "text": heads.gather(first) + " " + tails.gather(second) + mention,
            "label": pl.Series(parts[0].classes).gather(labels[first]),
            "brand": "brand " + pl.Series(rng.integers(20, size=spare)).cast(pl.String),
            "time": np.datetime64("2026-01-01", "ms")
            + rng.integers(30 * 86_400, size=spare) * 1000,
        }
    )
    return posts.unique("text", maintain_order=True).head(count)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    def text(cell):
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 2 else f"{cell:.3f}"

    print("|", " | ".join(map(text, cells)), "|", flush=True)


def times(ratio):
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.2f}x" if ratio < 1.5 else f"{ratio:.1f}x"
