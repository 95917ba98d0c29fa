"""What an audit gains on a run's test topics: python scripts/audit_gain.py RUN [DATA]."""

import sys

import polars as pl
from common import experiment, header, row

import sqdl

model = sqdl.load(sys.argv[1])
corpus = experiment(f"data={sys.argv[2] if len(sys.argv) > 2 else 'semeval2017_topics'}").data.load(
    0
)
spelling = {name.lower(): name for name in model.classes}
names = pl.Series([spelling[name.lower()] for name in corpus.classes])
posts = corpus.test.select("group", "text", label=names.gather(corpus.test["label"]))
counts = posts.group_by("group", pl.col("label").alias("class")).len()

header("labels per topic", "AE", "coverage", "width")
for per_topic in (0, 10):
    sheet = None
    if per_topic:
        sheet = model.audit(posts, by="group", per_group=per_topic)
        sheet = sheet.with_columns(label=posts["label"].gather(sheet["row"]))
    shares = model.quantify(posts, by="group", labels=sheet).join(
        counts, ["group", "class"], "left"
    )
    true = pl.col("len").fill_null(0) / pl.col("n")
    scores = shares.select(
        (pl.col("share") - true).abs(),
        inside=true.is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9),
        width=pl.col("high") - pl.col("low"),
    )
    row(per_topic, *scores.mean().row(0))
