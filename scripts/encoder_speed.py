"""Encoder scoring beside sentence-transformers, and what its lower precision does to the error."""

import polars as pl
import torch
from common import classified, experiment, header, row, timed, times
from sentence_transformers import SentenceTransformer

from sqdl.evaluation import measures
from sqdl.evaluation.samples import Samples
from sqdl.experiments.build import named_quantifier
from sqdl.features.base import Plan
from sqdl.text.posts import Posts

DATA = "data=semeval2017_topics"

texts = experiment(DATA).data.load(0).test["text"].unique(maintain_order=True)
header("encoder", "posts/s", "sentence-transformers", "ratio")
for name, count in [
    ("sentence-transformers/all-MiniLM-L6-v2", 2_000),
    ("intfloat/e5-base-v2", 500),
]:
    ours, theirs = (
        experiment("features=encoder", f"features.name={name}").features,
        SentenceTransformer(name, device="cpu"),
    )
    ours.plan(Plan("vectors", english=True, use_cache=False))
    ours.fit(Posts(pl.DataFrame({"text": texts[-50:]})), 0)
    theirs.encode(texts[-50:].to_list())
    posts = texts[:count]
    seconds = timed(lambda: ours.to_vectors(Posts(posts.to_frame())))[1]  # noqa: B023
    other = timed(lambda: theirs.encode(posts.to_list()))[1]  # noqa: B023
    row(name, count / seconds, count / other, times(other / seconds))

header("features.precision", "group AE")
for precision in ("auto", "float32"):
    _, heldout, test = classified(
        "data=semeval2016_topics", "features=encoder", f"features.precision={precision}"
    )
    quantifier, topics = (
        named_quantifier("group_calibrated"),
        Samples.from_groups(torch.from_numpy(test.groups)),
    )
    quantifier.fit(heldout)
    shares = quantifier.aggregate(quantifier.evidence(test), topics)
    row(precision, f"{measures.ae(topics.shares(test.labels, 2), shares).mean():.4f}")
