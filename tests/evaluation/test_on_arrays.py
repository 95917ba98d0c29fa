"""A whole experiment on arrays: protocols, batches and measures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sqdl
from sqdl import SqdlError, measures, protocols

RNG = np.random.default_rng(0)
LABELS = np.array(["a", "b", "c"])[RNG.choice(3, 600, p=[0.5, 0.3, 0.2])]
PROBABILITIES = np.array([RNG.dirichlet(1 + 2 * (np.array([*"abc"]) == one)) for one in LABELS])


@pytest.fixture(scope="module")
def emq():
    return sqdl.quantifier("emq").fit(PROBABILITIES, LABELS)


def test_a_clone_has_the_settings_and_is_not_fitted():
    fitted = sqdl.quantifier("dys", bins=[5]).fit(PROBABILITIES, LABELS)
    copy = clone(fitted)
    assert copy.get_params() == {"method": "dys", "bins": [5], "divergence": "hellinger"}
    assert not hasattr(copy, "classes_")
    before = fitted.predict(PROBABILITIES[:50])
    assert (copy.fit(PROBABILITIES, LABELS).predict(PROBABILITIES[:50]) == before).all()
    copy.set_params(bins=20).fit(PROBABILITIES, LABELS)
    assert (copy.predict(PROBABILITIES[:50]) != before).any()
    assert repr(copy.set_params(method="kdey")) == "sqdl.quantifier('kdey')"


def test_every_form_of_batch_gives_the_answers_of_a_loop(emq):
    rows = protocols.app(LABELS, samples=80, size=30).rows
    looped = np.array([emq.predict(PROBABILITIES[sample]) for sample in rows])
    assert emq.predict(PROBABILITIES[rows]) == pytest.approx(looped, abs=1e-5)
    assert emq.predict(PROBABILITIES, rows) == pytest.approx(looped, abs=1e-5)
    frame = pd.DataFrame(PROBABILITIES[rows[1], ::-1], columns=[*"cba"])
    uneven = emq.predict([PROBABILITIES[:7].tolist(), frame])
    assert uneven == pytest.approx(np.array([emq.predict(PROBABILITIES[:7]), looped[1]]), abs=1e-5)
    assert emq.predict(PROBABILITIES[:7].tolist()).shape == (3,)


def test_the_grid_is_quapys():
    from quapy.data import LabelledCollection
    from quapy.protocol import APP

    theirs = APP(LabelledCollection(PROBABILITIES, LABELS), 20, n_prevalences=11, repeats=2)
    expected = sorted(np.round(20 * shares).tolist() for _, shares in theirs())
    rows, shares = protocols.grid(LABELS, points=11, repeats=2, size=20)
    counts = (LABELS[rows][:, :, None] == np.array([*"abc"])).sum(1)
    assert sorted(counts.tolist()) == expected
    assert shares == pytest.approx(counts / 20)


def test_natural_samples_vary_as_the_hypergeometric_law_says():
    rows, shares = protocols.npp(LABELS, samples=2_000, size=200)
    share = np.mean(LABELS == "a")
    assert all(len(set(sample)) == 200 for sample in rows[:20])
    assert shares[:, 0].mean() == pytest.approx(share, abs=0.003)
    assert shares[:, 0].var() == pytest.approx(share * (1 - share) / 200 * 400 / 599, rel=0.1)


def test_measures_by_hand():
    assert measures.nae([0.25, 0.75], [1, 0]) == 1
    # Smoothed, these are 0.3 and 0.7 against 0.9 and 0.1: (2 + 6/7) / (1 + 7/3).
    assert measures.nrae([0.25, 0.75], [1, 0], size=4) == pytest.approx(6 / 7)
    assert measures.nmd([[1, 0, 0]] * 2, [[0, 0, 1], [0, 1, 0]]).tolist() == [1, 0.5]
    assert measures.se([0.5, 0.5], [0.25, 0.75]) == 1 / 16


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda emq: emq.predict(PROBABILITIES, [[0, 600]]), "positions from 0 to 599"),
        (lambda emq: emq.predict(PROBABILITIES, [[0], []]), "one or more"),
        (lambda emq: emq.predict([PROBABILITIES, PROBABILITIES[:0]]), "a row for each item"),
        (lambda emq: emq.set_params(recalibrat=True), "Did you mean 'recalibrate'"),
        (lambda _: measures.ae([[0.5, 0.5]], [0.5, 0.5]), "same samples"),
        (lambda _: measures.ae([0.2, 0.9, 0.4], [0.2, 0.9, 0.4]), "add up to 1"),
        (lambda _: measures.rae([0.5, 0.5], [0.5, 0.5], 0), "size must be"),
        (lambda _: protocols.app(LABELS, size=0.5), "whole number"),
    ],
)
def test_a_mistake_gets_a_clear_error(call, message, emq):
    with pytest.raises(SqdlError, match=message):
        call(emq)
