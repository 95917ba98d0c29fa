"""Time and peak memory of `sqdl train` at Sentiment140's size: [POSTS [default | rnn]]."""

import sys
import tempfile

from common import SQDL, generated_posts, header, process, row

SETUPS = {"default": [], "rnn": ["model=rnn", "features=glove", "trainer.max_epochs=1"]}

header("posts", "model", "seconds", "peak GB")
for count in map(int, sys.argv[1:2] or [160_000, 1_600_000]):
    with tempfile.TemporaryDirectory() as folder:
        generated_posts(count).select("text", "label").write_csv(f"{folder}/posts.csv")
        data = ["data=file", f"data.path={folder}/posts.csv", "data.test_size=0.02"]
        for name in sys.argv[2:] or SETUPS:
            command = [*SQDL, "train", *data, *SETUPS[name], f"hydra.run.dir={folder}/{name}"]
            row(f"{count:,}", name, *process(*command, SQDL_CACHE_DIR=folder))
