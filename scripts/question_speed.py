"""Time `custom` beside `general`, and with many classes: python scripts/question_speed.py"""

import tempfile

import polars as pl
from common import SQDL, generated_posts, header, process, row, times

import sqdl

POSTS, MANY_CLASSES = 400_000, 50


def timed_command(name, posts, labels, folder, **settings):
    """Return the seconds and peak gigabytes of `sqdl quantify` with so many audited labels."""
    posts.drop("label").write_parquet(f"{folder}/posts.parquet")
    flags = []
    if labels:
        sheet = sqdl.load(name, **settings).audit(posts.drop("label"), by="brand", total=labels)
        sheet.with_columns(label=posts["label"].gather(sheet["row"])).write_csv(f"{folder}/s.csv")
        flags = ["--labels", f"{folder}/s.csv"]
    return process(*SQDL, "quantify", name, f"{folder}/posts.parquet", "--by", "brand", *flags)


posts = generated_posts(POSTS)
classes = posts["label"].unique().sort().to_list()
kinds = "kind " + (pl.col("text").str.head(12).hash() % MANY_CLASSES).cast(pl.String)
varied = posts.head(POSTS // 10).with_columns(label=kinds)
cases = [
    ("general", posts, 0, {}),
    ("general", posts, 300, {}),
    ("custom", posts, 300, {"classes": classes}),
    ("custom", varied, 2_000, {"classes": [f"kind {at}" for at in range(MANY_CLASSES)]}),
]
header("model", "posts", "classes", "labels", "seconds", "peak GB", "against the first row")
with tempfile.TemporaryDirectory() as folder:
    first = None
    for name, own, labels, settings in cases:
        seconds, peak = timed_command(name, own, labels, folder, **settings)
        first = first or seconds
        row(name, len(own), own["label"].n_unique(), labels, seconds, peak, times(seconds / first))
