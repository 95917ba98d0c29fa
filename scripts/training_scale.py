"""Time and peak memory of `sqdl train` at Sentiment140's size."""

import tempfile

from common import SQDL, generated_posts, header, process, row

SETUPS = {"default": [], "RNN, one epoch": ["model=rnn", "features=glove", "trainer.max_epochs=1"]}

header("posts", "model", "seconds", "peak GB")
for count in (160_000, 1_600_000):
    with tempfile.TemporaryDirectory() as folder:
        generated_posts(count).select("text", "label").write_csv(f"{folder}/posts.csv")
        for index, (name, overrides) in enumerate(SETUPS.items()):
            data = ["data=file", f"data.path={folder}/posts.csv", "data.test_size=0.02"]
            run = f"hydra.run.dir={folder}/{index}"
            row(
                f"{count:,}",
                name,
                *process(*SQDL, "train", *data, *overrides, run, SQDL_CACHE_DIR=folder),
            )
