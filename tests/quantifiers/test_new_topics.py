"""The default quantifier, intervals and audits, where groups differ in more than their shares."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sqdl.evaluation import measures, protocols
from sqdl.evaluation.samples import Samples
from sqdl.quantifiers.methods.counting import CC, PACC, PCC
from sqdl.quantifiers.methods.group_calibrated import GroupCalibrated
from sqdl.quantifiers.validation import cross_fit
from sqdl.uncertainty.audit import UNLABELLED
from sqdl.uncertainty.estimator import ShareEstimator

TOPICS = {"shares": [0.3, 0.7], "strength": 1.0, "topic_bias": 0.25}


@pytest.fixture(scope="module")
def heldout(posts):
    return posts(36_000, seed=0, topics=450, **TOPICS)


@pytest.fixture(scope="module")
def estimator(heldout):
    return ShareEstimator(GroupCalibrated()).fit(heldout, cross_fit(GroupCalibrated(), heldout))


def by_group(posts):
    samples = Samples.from_groups(torch.from_numpy(posts.groups))
    return samples, samples.shares(posts.labels, 2)


def error(quantifier, posts, samples):
    shares = quantifier.aggregate(quantifier.evidence(posts), samples)
    return float(measures.ae(samples.shares(posts.labels, 2), shares).mean())


def test_it_beats_counting_and_correcting_on_new_topics(estimator, heldout, posts):
    test = posts(24_000, seed=1, topics=300, **TOPICS)
    samples, _ = by_group(test)
    for rival in (CC(), PCC(), PACC()):
        rival.fit(heldout)
        assert error(estimator.quantifier, test, samples) < error(rival, test, samples)


def test_it_matches_pacc_when_only_the_shares_change(estimator, heldout):
    samples, pacc = (
        protocols.app(heldout.labels.numpy(), 300, 100, seed=1),
        PACC(),
    )
    pacc.fit(heldout)
    assert error(estimator.quantifier, heldout, samples) < 1.1 * error(pacc, heldout, samples)


@pytest.mark.parametrize(("size", "level"), [(1, 0.9), (8, 0.9), (80, 0.9), (80, 0.7), (600, 0.9)])
def test_intervals_hold_at_any_size_and_level(estimator, posts, size, level):
    test = posts(300 * size, seed=2, topics=300, **TOPICS)
    samples, true = by_group(test)
    result = estimator.estimate(estimator.quantifier.evidence(test), samples, level)
    coverage = measures.interval_scores(true, result.low, result.high)["coverage"]
    assert level - 0.07 < coverage <= (level + 0.08 if size >= 80 else 1)


def test_copies_of_one_post_add_no_certainty(estimator, heldout):
    unsure = (heldout.probabilities[:, 0] - 0.5).abs().argsort()[:200]
    samples = Samples.from_matrix(torch.stack([unsure, unsure[:1].expand(200)]))
    result = estimator.estimate(estimator.quantifier.evidence(heldout), samples)
    varied, copied = (result.high - result.low)[:, 0]
    assert copied > 0.85 > 0.6 > varied


def test_unknown_words_are_flagged_and_widen_the_interval(estimator, posts):
    test = posts(2_000, seed=3, topics=20, **TOPICS)
    sketch = test.sketch.clone()
    sketch[test.groups == 0, -1] = 98
    evidence = estimator.quantifier.evidence(replace(test, sketch=sketch))
    result = estimator.estimate(evidence, by_group(test)[0])
    assert result.flagged.tolist() == [True] + [False] * 19
    assert (result.high - result.low)[0, 0] > 0.95


def test_an_audit_lowers_the_error_and_all_labels_give_the_truth(estimator, posts):
    test = posts(10_000, seed=4, topics=200, **TOPICS)
    (samples, true), evidence = by_group(test), estimator.quantifier.evidence(test)
    before = estimator.estimate(evidence, samples)
    some = test.labels.where(torch.from_numpy(np.arange(10_000) % 4 == 0), UNLABELLED)
    after = estimator.estimate(evidence, samples, labels=some)
    assert measures.ae(true, after.shares).mean() < 0.8 * measures.ae(true, before.shares).mean()
    assert measures.interval_scores(true, after.low, after.high)["coverage"] > 0.85
    for bound in estimator.estimate(evidence, samples, labels=test.labels)[:3]:
        assert torch.allclose(bound, true, atol=1e-12)
    unaudited = estimator.estimate(evidence, samples, labels=torch.full_like(some, UNLABELLED))
    assert all(map(torch.equal, before, unaudited))
