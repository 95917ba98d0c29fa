import numpy as np
import pytest

from sqdl.uncertainty import planning

UNSURE, SURE = [0.5, 0.5], [0.99, 0.01]


def chances(probabilities, weights, group, count):
    sizes = planning.audit_sizes(np.array(probabilities), np.array(weights, float), np.array(group))
    return planning.chances(sizes, np.zeros(len(group), int), count)


def test_unsure_posts_are_drawn_more_often_but_sure_ones_too():
    found = chances([UNSURE, SURE] * 50, [1] * 100, [0] * 100, 10)
    assert 5 < found[0] / found[1] < 15


def test_groups_get_like_numbers_unless_one_dominates():
    for sizes, least, most in [([400, 100], 1, 1.1), ([9_000] + [20] * 50, 5, 15)]:
        group = np.repeat(np.arange(len(sizes)), sizes)
        counts = np.bincount(group, chances([UNSURE] * len(group), 0 * group + 1, group, 100))
        assert counts.sum() == pytest.approx(100)
        assert least < counts[0] / counts[1] < most
