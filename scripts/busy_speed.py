"""Whole commands on an idle machine, and beside one busy process for each core."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import SQDL, generated_posts, header, process, row, times

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    posts = generated_posts(100_000).drop("label")
    posts.write_csv(many := folder / "many.csv")
    posts[:10_000].write_csv(some := folder / "some.csv")
    rnn = "data=sanders model=rnn features=glove cache=false"
    jobs = {
        "train rnn": f"train {rnn} hydra.run.dir={folder}/rnn_WHEN",
        "train a large rnn": f"train {rnn} model=paper1/rnn trainer.validation_size=0.15 "
        f"trainer.max_epochs=2 hydra.run.dir={folder}/large_WHEN",
        "train the default": f"train data=airline cache=false hydra.run.dir={folder}/default_WHEN",
        "quantify general": f"quantify general {many} --by brand --every 1d",
        "quantify rnn": f"quantify {folder}/rnn_idle {some} --by brand",
    }

    def seconds(when):
        return [process(*SQDL, *job.replace("WHEN", when).split())[0] for job in jobs.values()]

    idle = seconds("idle")
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
    try:
        busy = seconds("busy")
    finally:
        for other in others:
            other.kill()

header("command", "idle (s)", "busy (s)", "ratio")
for job, alone, beside in zip(jobs, idle, busy, strict=True):
    row(job, alone, beside, times(beside / alone))
