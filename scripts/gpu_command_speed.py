"""Whole commands on a CUDA GPU and on the same machine's CPU, each as a process of its own."""

import json
import tempfile
from pathlib import Path

from common import SQDL, experiment, header, process, row, times

TRAIN = [*SQDL, "train", "model=rnn", "features=glove", "data=sanders"]

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    # Fills the cache of features, so that neither side pays for them.
    process(*TRAIN, "trainer.max_epochs=1", f"hydra.run.dir={folder / 'first'}")
    header("trainer", "seconds", "epochs", "macro F1", "app AE")
    for trainer, device in [("gpu", "auto"), ("cpu", "cpu")]:
        run = folder / trainer
        seconds, _ = process(
            *TRAIN, f"trainer={trainer}", f"device={device}", f"hydra.run.dir={run}"
        )
        metrics = json.loads((run / "metrics.json").read_text())
        epochs = (run / "train.log").read_text().count("validation: loss")
        row(trainer, seconds, epochs, metrics["test/f1"], metrics["test/app/ae"])

    posts = experiment("data=airline").data.load(0).train.select("text")
    posts.write_csv(folder / "posts.csv")
    quantify = [*SQDL, "quantify", "accurate", folder / "posts.csv", "--encode-all", "--device"]
    gpu, cpu = (process(*quantify, device)[0] for device in ("cuda", "cpu"))
    header("`accurate`", "GPU (s)", "CPU (s)", "ratio")
    row(f"{len(posts):,} posts", gpu, cpu, times(cpu / gpu))
