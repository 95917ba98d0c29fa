"""Each term is needed: with a fault of its kind planted, the answer is worse without it."""

from dataclasses import replace

import numpy as np
import pytest

from sqdl.uncertainty import design, prior
from sqdl.uncertainty.prior import Prior

UP = np.array([-1.0, 0, 1])
SIGNS = np.array([1, -1] * 20)


@pytest.fixture
def without(monkeypatch):
    """Remove terms by name. The regression needs one of offsets, so those only lose variance."""

    def remove(*names):
        terms = Prior.terms
        monkeypatch.setattr(
            Prior,
            "terms",
            lambda self: [t._replace(variance=1e-9) if t.name in names else t for t in terms(self)],
        )

    return remove


def whole_file(simulate):
    file = simulate(groups=30)
    return file, 1.2 * UP, 60, ["file"]


def groups(simulate):
    file = simulate(groups=4, size=500)
    return file, np.outer(SIGNS[file.group], UP), 400, ["group", "tone"]


def periods(simulate):
    file = simulate(groups=30, periods=2, size=50)
    return file, np.outer(SIGNS[file.period], UP), 200, ["period"]


def cells(simulate):
    file = simulate(groups=2, periods=2, size=500)
    return file, np.outer(SIGNS[file.group + file.period], UP), 400, ["cell"]


def lengths(simulate):
    file = simulate(groups=40)
    file.lengths = np.exp(2 + SIGNS[file.group])
    return file, np.outer(SIGNS[file.group], UP), 120, ["length"]


def tones(simulate):
    """The groups differ far more than the usual gain allows for."""
    file = simulate(groups=40, size=200, lean=0.15)
    means = np.array([file.logits[file.group == at].mean(0) for at in range(40)])
    return file, 4 * means[file.group], 400, ["tone"]


@pytest.mark.parametrize("planted", [whole_file, groups, periods, cells, lengths, tones])
def test_labels_teach_the_term(planted, simulate, without):
    file, fault, labels, names = planted(simulate)
    classes = file.classes(file.logits + fault)
    error = file.error(file.posterior(classes, labels), classes)
    without(*names)
    assert error < 0.85 * file.error(file.posterior(classes, labels), classes)


@pytest.mark.parametrize(
    ("name", "truth"), [("mixing", lambda z: z[:, [1, 0, 2]]), ("sharpness", lambda z: 2.5 * z)]
)
def test_labels_teach_what_the_raters_answers_mean(name, truth, simulate, without):
    file = simulate(groups=30)

    def distance():
        posterior = file.posterior(classes, 150)
        found = np.log(posterior.probabilities[posterior.is_open])
        true = truth(file.logits)[posterior.cells.units.posts[posterior.is_open]]
        return (found - true).std(1).mean()

    classes = file.classes(truth(file.logits))
    with_term = distance()
    without(name)
    assert with_term < 0.9 * distance()


def test_the_words_alone_carry_labels_to_other_groups(simulate, without):
    """There is no rater, and most of a class's words are on no labelled post."""
    vocabulary = [
        "suitcase luggage baggage bag bags backpack suitcases handbag belongings packing",
        "delay delayed late waiting waited hours postponed slow overdue wait",
        "meal food snack sandwich dinner lunch breakfast meals pizza salad",
    ]
    file = simulate(groups=30, size=40, sharpness=0)
    classes = file.classes(2 * file.rng.normal(size=(30, 3))[file.group])
    file.texts = [f"the {file.rng.choice(vocabulary[at].split())} today" for at in classes]
    error = file.error(file.posterior(classes, 20, words=5.0), classes)
    without("words")
    assert error < 0.6 * file.error(file.posterior(classes, 20), classes)


def test_a_groups_tone_moves_it_before_any_label(simulate):
    file = simulate(groups=20, size=200, lean=0.2)
    means = np.array([file.logits[file.group == at].mean(0) for at in range(20)])
    classes = file.classes(file.logits + means[file.group])
    error, plain = (file.error(file.posterior(gain=gain), classes) for gain in (1.5, 0))
    assert error < 0.8 * plain


def test_a_days_tone_moves_it_within_its_group(simulate):
    file = simulate(periods=2, size=300)
    file.logits += 0.3 * np.outer(SIGNS[file.period], UP)
    toned, plain = (file.posterior(gain=gain).totals for gain in (1.5, 0))
    assert toned[0, 2] > 1.15 * plain[0, 2]
    assert toned.sum(0) == pytest.approx(plain.sum(0))


def test_a_bad_days_own_labels_overrule_thirteen_calm_days(simulate):
    file = simulate(periods=14, size=500)
    classes = file.classes(file.logits)
    classes[(file.period == 6) & (file.rng.random(len(classes)) < 0.7)] = 0
    shares, low, high = file.posterior(classes, 1_000).estimate(0.9)
    assert low[6, 0] < np.mean(classes[file.period == 6] == 0) < high[6, 0]
    assert np.abs(np.delete(shares[:, 0], 6) - 1 / 3).max() < 0.07


def test_a_group_in_which_the_rater_is_reversed_learns_a_slope_of_its_own(simulate):
    file = simulate(groups=6, size=400)
    classes = file.classes(file.logits * np.where(file.group == 0, -1, 1)[:, None])

    def agreement(own_slope):
        posterior = file.posterior(classes, 600, own_slope=own_slope)
        units = np.flatnonzero(posterior.is_open & (posterior.cells.units.cells == 0))
        return posterior.probabilities[units, classes[posterior.cells.units.posts[units]]].mean()

    assert agreement(0.1) > 0.4 > 0.33 > agreement(1e-9)


def width(posterior):
    _, low, high = posterior.estimate(0.9)
    return (high - low).mean()


def test_posts_far_longer_than_trainings_widen_the_intervals(simulate):
    file = simulate(groups=3)
    long = replace(file, lengths=10 * file.lengths)
    assert width(long.posterior()) > 1.2 * width(file.posterior())
    assert width(long.posterior(longer=0)) == pytest.approx(width(file.posterior()), rel=0.05)


def test_groups_whose_tones_lie_far_apart_may_lie_further(simulate, monkeypatch):
    file = simulate(groups=3, size=500)
    file.logits += np.eye(3)[file.group]
    wide = width(file.posterior())
    monkeypatch.setattr(prior, "_FAR_APART", 0)
    assert wide > 1.1 * width(file.posterior())


def test_inferred_scores_widen_their_groups(simulate):
    file = simulate(groups=2, size=400)
    cells = file.cells()
    cells.scored = cells.scored._replace(imputation_sd=2.0 * file.group)
    _, low, high = file.posterior(cells=cells).estimate(0.9)
    assert (high - low)[1].mean() > 1.2 * (high - low)[0].mean()


@pytest.mark.parametrize("fault", ["has_drifted", "is_filtered", "passed_over"])
def test_a_sheet_that_may_differ_from_the_file_says_less(fault, simulate):
    file = simulate(size=10_000)
    classes = file.classes(file.logits)
    sure = width(file.posterior(classes, 1_500))
    assert width(file.posterior(classes, 1_500, faults={fault: True})) > 2 * sure


def test_a_sheet_of_another_tone_says_less_still(simulate, monkeypatch):
    file = simulate(size=3_000)
    classes, glad = file.classes(file.logits), np.flatnonzero(file.logits @ UP > 0.5)[:300]
    wide = width(file.posterior(classes, glad, faults={"has_drifted": True}))
    monkeypatch.setattr(design, "TONE_GAP", 0)
    assert wide > 1.5 * width(file.posterior(classes, glad, faults={"has_drifted": True}))
