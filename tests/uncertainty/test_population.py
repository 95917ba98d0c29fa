"""Intervals for the population, against the textbook's where every post is labelled."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import sqdl
from sqdl.uncertainty.population import population_draws

TOOL = sqdl.load("column:tool")


def survey(**waves):
    rows = [
        (wave, name)
        for wave, counts in waves.items()
        for name in np.repeat(["negative", "neutral", "positive"], counts).tolist()
    ]
    posts = pl.DataFrame(rows, ["wave", "tool"], orient="row")
    return posts.with_columns(text="tool")  # answers repeat, and each is still a respondent's


def test_a_coded_survey_gets_wilsons_interval():
    posts = survey(a=[15, 12, 93], b=[0, 30, 30])
    shares = TOOL.quantify(posts, by="wave", labels=posts["tool"], population=True)
    assert set(shares["interval_for"]) == {"population"}
    for row, count in zip(shares.rows(named=True), [15, 12, 93, 0, 30, 30], strict=True):
        wilson = binomtest(count, row["n"]).proportion_ci(0.9, "wilson")
        assert row["share"] == pytest.approx(count / row["n"])
        assert (row["low"], row["high"]) == pytest.approx(wilson, abs=0.006)


def test_a_difference_has_the_error_of_both_samples():
    posts = survey(a=[100, 100, 200], b=[100, 50, 50])
    table = TOOL.contrast(posts, by="wave", labels=posts["tool"], population=True)
    net = table.row(3, named=True)
    margin = 1.645 * np.sqrt(2 * (0.75 - 0.25**2) * (1 / 400 + 1 / 200) / 2)
    assert (net["low"], net["high"]) == pytest.approx((0.5 - margin, 0.5 + margin), abs=0.01)


def test_weights_that_go_with_the_classes_are_covered():
    rng = np.random.default_rng(0)
    is_first = rng.random((1000, 200)) < 0.2
    weights = rng.lognormal(0, 0.4, is_first.shape) * np.where(is_first, 4, 1)
    classes = np.stack([is_first, ~is_first], axis=1)
    totals, squares = ((classes * weights[:, None] ** power).sum(2) for power in (1, 2))
    drawn = population_draws(totals[:, :, None].repeat(300, 2), totals, squares, np.eye(2))
    low, high = np.quantile(drawn[:, 0], [0.05, 0.95], axis=1)
    assert 0.87 < ((low < 0.5) & (high > 0.5)).mean() < 0.93
