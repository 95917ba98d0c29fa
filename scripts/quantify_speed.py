"""`sqdl quantify` as a whole process, beside a plain script and fastText."""

import sys
import tempfile
from pathlib import Path

from common import SQDL, generated_posts, header, process, row, timed, times

import sqdl

PLAIN = [sys.executable, Path(__file__).with_name("plain_quantify.py")]

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    train, posts, run = folder / "train.csv", folder / "posts.csv", folder / "run"
    generated_posts(20_000, seed=1).write_csv(train)
    process(*SQDL, "train", "data=file", f"data.path={train}", f"hydra.run.dir={run}")
    for engine in ("sklearn", "fasttext"):
        process(*PLAIN, engine, "train", folder / engine, train)
    print(f"sqdl --help: {process(*SQDL, '--help')[0]:.2f} s")

    header("posts", "seconds", "peak GB", "from Python (s)", "plain script", "fastText")
    everything, model = generated_posts(1_600_000).drop("label"), sqdl.load(run)
    for count in (1_000, 160_000, 400_000, 1_600_000):
        frame = everything[:count]
        frame.write_csv(posts)
        seconds, memory = process(*SQDL, "quantify", run, posts, "--by", "brand")
        loaded = timed(lambda frame=frame: model.quantify(frame, by="brand"))[1]
        others = ["", ""]
        if count in (1_000, 400_000):
            taken = [
                process(*PLAIN, e, "predict", folder / e, posts)[0] for e in ("sklearn", "fasttext")
            ]
            others = [f"{other:.1f} s ({times(other / seconds)})" for other in taken]
        row(f"{count:,}", seconds, memory, loaded, *others)
