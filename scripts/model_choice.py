"""Each run's test error against its speed in `quantify`: python scripts/model_choice.py RUN..."""

import sys
from pathlib import Path

from common import generated_posts, header, row, timed

import sqdl
from sqdl import runs

SECONDS = 4

posts = generated_posts(200_000)
header("run", "group AE", "posts/s")
for run in sys.argv[1:]:
    model = sqdl.load(run)
    count, seconds = 100, 0
    model.quantify(posts[-20:])
    while seconds < SECONDS / 4 and count < len(posts):
        count = min(4 * count, len(posts))
        seconds = timed(lambda: model.quantify(posts[:count], by="brand"))[1]  # noqa: B023
    row(run, runs.read_metrics(Path(run))["test/group/ae"], count / seconds)
