import numpy as np
import pytest
from scipy import sparse
from sklearn import feature_selection

from sqdl.features import ranking

LABELS = np.array([0, 0, 1, 1])
# The label itself; unrelated; a row number; present in one post.
COLUMNS = np.array([[0, 0, 0, 0], [0, 1, 1, 0], [1, 0, 2, 0], [1, 1, 3, 1]], dtype=np.float32)
ONE_IN_THREE = 0.918296  # bits


def test_information_gain_and_gain_ratio_by_hand():
    gain = 1 - 0.75 * ONE_IN_THREE
    assert ranking.information_gain(COLUMNS, LABELS) == pytest.approx([1, 0, 1, gain], abs=1e-5)
    assert ranking.gain_ratio(COLUMNS, LABELS) == pytest.approx(
        [1, 0, 0.5, gain / 0.811278], abs=1e-5
    )
    binary = sparse.csr_matrix(COLUMNS[:, [0, 1, 3]])
    assert ranking.information_gain(binary, LABELS) == pytest.approx([1, 0, gain], abs=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_relieff_by_hand(form):
    # Each post's one hit differs in the second column only; its two misses differ always in the
    # first and half the time in the second.
    assert ranking.relieff(form(COLUMNS[:, :2]), LABELS) == pytest.approx([1, -0.5])


def test_chi2_equals_scikit_learns_and_takes_negative_values():
    rng = np.random.default_rng(0)
    counts, labels = rng.poisson(1, (200, 6)).astype(float), rng.integers(3, size=200)
    expected = feature_selection.chi2(counts, labels)[0]
    assert ranking.chi2(sparse.csr_matrix(counts), labels) == pytest.approx(expected)
    assert ranking.chi2(counts - 4, labels) == pytest.approx(expected)


def test_selection_on_noise_does_not_flatter_validation(train, demo, tmp_path):
    demo.with_columns(demo["label"].shuffle(0)).write_csv(tmp_path / "noise.csv")
    overrides = [
        "features=tfidf",
        "selection=chi2",
        "selection.keep=300",
        "model=nb",
        "quantifier=cc",
    ]
    folder, metrics = train("data=file", f"data.path={tmp_path}/noise.csv", *overrides)
    assert metrics["val/accuracy"] < 0.41
    assert (folder / "ranking.csv").read_text().count(",true\n") == 300
    assert "Feature ranking" in (folder / "report.html").read_text()
