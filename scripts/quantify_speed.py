"""`sqdl quantify general` as a whole process, beside a plain script and fastText."""

import sys
import tempfile
from pathlib import Path

from common import SQDL, generated_posts, header, process, row, timed, times

import sqdl

PLAIN = [sys.executable, Path(__file__).with_name("plain_quantify.py")]
ENGINES = ["sklearn", "fasttext"]

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    train, posts = folder / "train.csv", folder / "posts.csv"
    generated_posts(20_000, seed=1).write_csv(train)
    for engine in ENGINES:
        process(*PLAIN, engine, "train", folder / engine, train)
    commands = [[*SQDL, "quantify", "general", posts, "--by", "brand"]]
    commands += [[*PLAIN, engine, "predict", folder / engine, posts] for engine in ENGINES]
    print(f"sqdl --help: {process(*SQDL, '--help')[0]:.2f} s")

    header("posts", "seconds", "peak GB", "from Python (s)", "plain script", "fastText")
    everything, model = generated_posts(1_600_000).drop("label"), sqdl.load("general")
    for count, repeats, sides in [(1_000, 7, 3), (400_000, 2, 3), (1_600_000, 1, 1)]:
        frame = everything[:count]
        frame.write_csv(posts)
        rounds = [[process(*command) for command in commands[:sides]] for _ in range(repeats)]
        (seconds, memory), *others = map(min, zip(*rounds, strict=True))
        loaded = timed(lambda frame=frame: model.quantify(frame, by="brand"), repeats)[1]
        beside = [f"{other:.1f} s ({times(other / seconds)})" for other, _ in others]
        row(f"{count:,}", seconds, memory, loaded, *(beside or ["", ""]))
