"""Models and runs that a release saved, with the answers that it gave."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sqdl
from sqdl.evaluation.comparison import rank

HERE = Path(__file__).parent
RELEASED = sorted((HERE / "released").glob("*/"))
HARD_POSTS = json.loads((HERE / "released/hard_posts.json").read_text(encoding="utf-8"))


def assert_same_answers(model, folder, demo):
    expected = json.loads((folder / "expected.json").read_text())
    # A transformer computes in bfloat16 on some CPUs only.
    tolerance = 0.01 if "transformer" in folder.name else 1e-4
    predicted = model.predict(pl.Series([*HARD_POSTS, *demo["text"][600:607]]))
    np.testing.assert_allclose(
        predicted.select("^p_.*$"), expected["probabilities"], atol=tolerance
    )
    posts = demo[600:].with_columns(part=pl.col("topic").rank("dense") % 3)
    shares = model.quantify(posts, by="part")["share"]
    np.testing.assert_allclose(shares, expected["shares"], atol=tolerance)


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_model_keeps_its_probabilities_and_shares(folder, demo):
    assert_same_answers(sqdl.load(folder), folder, demo)


def test_a_released_run_can_still_be_ranked():
    [ranking] = rank([HERE / "released_run"])
    assert ranking.setups[0].name == "features=hybrid model=nb"
