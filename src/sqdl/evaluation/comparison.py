"""Rank finished runs on each test set, and set the methods side by side over all of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sqdl.errors import SqdlError, suggest
from sqdl.evaluation.measures import HIGHER_IS_BETTER
from sqdl.evaluation.setups import Setup, as_own_key, differences, read_setups
from sqdl.evaluation.significance import LEVEL, paired_tests

_MIN_PAIRED_GROUPS = 8
_OF_TEST_SET = ("data", "evaluation")
_METHOD = ["features", "model"]  # what names a row that differs from no other


@dataclass
class Ranking:
    """Setups with the same test data, best first."""

    data: str
    setups: list[Setup]
    ranked_by: str
    tested_on: str  # the same measure on the test set
    test: str  # the name of the paired test
    paired_over: str

    def best(self, metric: str) -> list[bool]:
        """Tell for each setup whether none has a better mean."""
        losses = np.array([_loss(setup, metric) for setup in self.setups])
        return (np.isfinite(losses) & (losses == losses.min())).tolist()

    @cached_property
    def ties(self) -> list[bool]:
        """Tell for each setup whether a test finds it no worse than the best in `tested_on`."""
        is_best = self.best(self.tested_on)
        tests = paired_tests(self.setups, self.setups[int(np.argmax(is_best))], self.tested_on)
        return [
            p is not None and p >= LEVEL and not best
            for p, best in zip(tests.p_values, is_best, strict=True)
        ]


@dataclass
class Method:
    """One row of an overview."""

    differences: dict[str, Any]  # from the other methods
    places: list[int | None]  # in each ranking's `setups`
    average_rank: float = np.nan


@dataclass
class Overview:
    """Methods by data sets, best first."""

    rankings: list[Ranking]
    methods: list[Method]
    complete: int  # the data sets that have every method, over which ranks are averaged


def rank(folders: list[Path], metric: str = "val/error") -> list[Ranking]:
    """Return a ranking for each test set. A key `compare/NAME/...` ranks that quantifier alone."""
    only = metric.split("/")[1] if metric.startswith("compare/") else None
    # Where the seed draws the split, only setups with the same seeds have the same test data.
    by_data: dict[frozenset[str], list[Setup]] = defaultdict(list)
    for setup in read_setups(folders, only):
        by_data[frozenset(run.record.test_data for run in setup.by_seed.values())].append(setup)
    return [_ranking(setups, metric) for setups in by_data.values()]


def overview(rankings: list[Ranking]) -> Overview:
    """Match the methods across rankings, and average their ranks on the test sets."""
    from scipy.stats import rankdata

    found: dict[tuple[str, int], Method] = {}
    for column, ranking in enumerate(rankings):
        seen: Counter[str] = Counter()  # a file that changed can give one method two rows
        for place, setup in enumerate(ranking.setups):
            settings = {
                key: value
                for key, value in setup.config.items()
                if not key.startswith(_OF_TEST_SET) or key in setup.differences
            }
            key = repr(sorted(settings.items()))
            method = found.setdefault((key, seen[key]), Method(settings, [None] * len(rankings)))
            method.places[column] = place
            seen[key] += 1
    methods = list(found.values())
    names = differences([method.differences for method in methods], _METHOD)
    ranks = []
    for column, ranking in enumerate(rankings):
        places = (method.places[column] for method in methods)
        losses = [_loss(ranking.setups[at], ranking.tested_on) for at in places if at is not None]
        if len(losses) == len(methods) and np.isfinite(losses).all():
            ranks.append(rankdata(losses))
    for row, method in enumerate(methods):
        method.differences = names[row]
        if ranks:
            method.average_rank = float(np.mean([column[row] for column in ranks]))
    if ranks:
        methods.sort(key=lambda method: method.average_rank)
    return Overview(rankings, methods, len(ranks))


def data_set_names(rankings: list[Ranking]) -> list[dict[str, Any]]:
    """Return for each ranking the settings that tell its test set from the others."""
    configs = [
        {k: v for k, v in ranking.setups[0].config.items() if k.startswith(_OF_TEST_SET)}
        for ranking in rankings
    ]
    found = [
        {"data": ranking.data} | own
        for ranking, own in zip(rankings, differences(configs, []), strict=True)
    ]
    return [
        own | {"seed": ",".join(map(str, sorted(ranking.setups[0].by_seed)))}
        if found.count(own) > 1
        else own
        for ranking, own in zip(rankings, found, strict=True)
    ]


def _ranking(setups: list[Setup], metric: str) -> Ranking:
    data, own_key = setups[0].config["data"], as_own_key(metric)
    if metric.startswith("compare/"):
        for run in (run for setup in setups for run in setup.by_seed.values()):
            if run.settings.get("quantifier") == metric.split("/")[1] and own_key in run.metrics:
                run.metrics[metric] = run.metrics[own_key]
    known = dict.fromkeys(key for setup in setups for key in setup.first.metrics)
    if metric not in known:
        raise SqdlError(f"The runs on {data} have no '{metric}'. {suggest(metric, known)}")
    setups.sort(key=lambda setup: _loss(setup, metric))
    names = differences([setup.config for setup in setups], _METHOD)
    tested = own_key.replace("val/", "test/", 1)
    if tested not in known:
        tested = _main_test_score(setups[0])
    tests = paired_tests(setups, setups[0], tested)
    for setup, name, p_value in zip(setups, names, tests.p_values, strict=True):
        setup.differences, setup.p_value = name, p_value
    return Ranking(setups[0].config["data"], setups, metric, tested, tests.name, tests.paired_over)


def _main_test_score(setup: Setup) -> str:
    """Return the key that is to the test set what `val/error` is to the validation posts."""
    groups = setup.first.shares("group")
    protocol = "group" if groups and len(groups.sizes) >= _MIN_PAIRED_GROUPS else "app"
    return f"test/{protocol}/{'emd' if 'test/app/emd' in setup.first.metrics else 'ae'}"


def _loss(setup: Setup, metric: str) -> float:
    """Return the mean over seeds, signed so that lower is better. A missing score is the worst."""
    mean = float(setup.values(metric).mean())
    if np.isnan(mean):
        return np.inf
    return round(-mean if metric.endswith(HIGHER_IS_BETTER) else mean, 12)
