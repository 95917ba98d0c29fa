"""Real kills, and real processes under DDP."""

import json
import subprocess
import sys
import time

import polars as pl
import pytest

import sqdl
from sqdl.errors import SqdlError

RNN = ["model=rnn", "features=bow", "model.hidden_size=16", "quantifier=pcc", "trainer.folds=2"]
# The real command, but it stalls after its second checkpoint or half-way through saving the model.
STALLING = """
import pathlib, runpy, sys, time, safetensors.numpy, torch
marker, module, name, calls = sys.argv[1], sys.modules[sys.argv[2]], sys.argv[3], int(sys.argv[4])
del sys.argv[1:5]
write = getattr(module, name)
def stall(content, path):
    global calls
    write(content, path)
    calls -= 1
    if not calls:
        pathlib.Path(marker).touch()
        time.sleep(600)
setattr(module, name, stall)
runpy.run_module("sqdl.train", run_name="__main__")
"""


@pytest.mark.parametrize(
    "moment", [("torch", "save", "3"), ("safetensors.numpy", "save_file", "1")]
)
def test_a_killed_run_leaves_no_model_and_resumes_to_the_same_result(
    moment, train, hydra_main, tmp_path, capsys
):
    setup, folder, marker = (
        [*RNN, "trainer.max_epochs=5", "cache=false"],
        tmp_path / "run",
        tmp_path / "stalled",
    )
    process = subprocess.Popen(
        [sys.executable, "-c", STALLING, marker, *moment, *setup, f"hydra.run.dir={folder}"]
    )
    try:
        while not marker.exists():
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(SqdlError, match="Another run"):
            hydra_main(*setup, f"hydra.run.dir={folder}")
    finally:
        process.kill()
        process.wait()
    with pytest.raises(SqdlError, match="no finished model"):
        sqdl.load(folder)

    hydra_main(*setup, f"hydra.run.dir={folder}")
    assert "Resuming" in capsys.readouterr().err
    unbroken, metrics = train(*setup)
    assert json.loads((folder / "metrics.json").read_text()) == metrics
    assert (folder / "model/manifest.json").read_text() == (
        unbroken / "model/manifest.json"
    ).read_text()
    assert not list(folder.glob("*partial*")) + list(folder.glob("*.ckpt"))


def test_two_processes_count_each_test_post_once(tmp_path, demo):
    command = [
        sys.executable,
        "-m",
        "sqdl",
        "train",
        *RNN,
        "trainer=ddp",
        "trainer.accelerator=cpu",
    ]
    done = subprocess.run(
        [*command, "trainer.max_epochs=3"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Test errors") == 1
    [folder] = (tmp_path / "outputs").iterdir()
    tested = pl.read_csv(folder / "test_shares.csv").filter(protocol="group")
    posts = demo.filter(pl.col("topic").is_in(tested["group"].implode()))
    shares = sqdl.load(folder).quantify(posts, by="topic")
    assert shares["n"].to_list() == tested["n"].to_list()
    assert shares["share"].to_list() == pytest.approx(tested["share"].to_list(), abs=1e-6)
