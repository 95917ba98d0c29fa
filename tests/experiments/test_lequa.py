"""Small files in LeQua's layout, read back by QuaPy's loader and scorer."""

import numpy as np
import polars as pl
import pytest

from sqdl import protocols
from sqdl.errors import SqdlError
from sqdl.lequa import quantify_samples

SAMPLES, SIZE = 12, 60


def write_task(folder, items, labels):
    """Write the first two thirds as the training file, and samples of the rest."""
    cut = 2 * len(items) // 3
    items[:cut].insert_column(0, pl.Series("label", labels[:cut])).write_csv(
        folder / "training_data.txt"
    )
    rows, shares = protocols.app(labels[cut:], SAMPLES, SIZE)
    (folder / "dev_samples").mkdir()
    for number, sample in enumerate(rows):
        items[cut:][sample].write_csv(folder / "dev_samples" / f"{number}.txt")
    pl.DataFrame(shares, schema=[*"012"]).with_row_index("id").write_csv(
        folder / "dev_prevalences.txt"
    )


@pytest.fixture
def quapys(monkeypatch):
    from quapy.data import _lequa

    monkeypatch.setattr(_lequa, "DEV_SAMPLES", SAMPLES)  # it accepts only the real number
    return _lequa


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=450)
    values = rng.normal(0, 0.1, (450, 256)) + np.eye(256)[labels]
    write_task(tmp_path, pl.DataFrame(values.round(3), schema=list(map(str, range(256)))), labels)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_quapy_scores_it_alike(quapys, folder, load, printed):
    from quapy import error

    samples = quapys.SamplesFromDir(folder / "dev_samples", folder / "dev_prevalences.txt", load)
    items, true = zip(*samples(), strict=True)
    submitted = quapys.ResultSubmission.load(folder / "submission.txt").df.to_numpy()
    assert f"{error.mrae(np.array(true), submitted, eps=1 / (2 * len(items[0]))):.5f}" in printed
    assert error.mae(np.array(true), submitted) < 0.12  # even shares would be off by 0.2


def test_vectors(vectors, quapys, command):
    flags = ["--truth", "dev_prevalences.txt", "--output", "submission.txt"]
    printed = command("lequa", "training_data.txt", "dev_samples", *flags)
    assert_quapy_scores_it_alike(quapys, vectors, quapys.load_vector_documents_2024, printed)


def test_texts(demo, tmp_path, train, quapys, command):
    posts = demo.sample(fraction=1, shuffle=True, seed=0)
    write_task(tmp_path, posts.select("text"), posts["label"].rank("dense").to_numpy() - 1)
    run, _ = train("data=lequa", f"data.path={tmp_path}", "quantifier=pacc", "evaluation.samples=9")
    flags = ["--truth", tmp_path / "dev_prevalences.txt", "--output", tmp_path / "submission.txt"]
    printed = command("lequa", run, tmp_path / "dev_samples", *flags)
    assert_quapy_scores_it_alike(quapys, tmp_path, quapys.load_raw_documents, printed)


def test_mistakes_are_named_and_the_truth_is_never_overwritten(vectors):
    samples, truth = vectors / "dev_samples", vectors / "dev_prevalences.txt"
    with pytest.raises(SqdlError, match="one of LeQua's own files"):
        quantify_samples("training_data.txt", samples, output=truth)
    (samples / "11.txt").unlink()
    with pytest.raises(SqdlError, match="has 12 samples, but"):
        quantify_samples("training_data.txt", samples, truth)
    (samples / "3.txt").unlink()
    with pytest.raises(SqdlError, match=r"has no 3\.txt"):
        quantify_samples("training_data.txt", samples, truth)
