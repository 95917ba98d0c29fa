"""Paired tests between setups that were scored on the same test posts."""

from typing import NamedTuple

import numpy as np

from sqdl.evaluation import measures
from sqdl.evaluation.setups import Setup

LEVEL = 0.05  # below this p, a difference counts as significant
_NO_DIFFERENCE = 1e-12


class PairedTests(NamedTuple):
    p_values: list[float | None]  # one for each setup; None where there is nothing to test
    name: str
    paired_over: str


def paired_tests(setups: list[Setup], reference: Setup, metric: str) -> PairedTests:
    """Test every other setup against `reference`, with Holm's correction for their number.

    Where the runs kept the errors of several samples, this is Wilcoxon's signed-rank test over
    those. Other scores have one value for each seed, too few to rank, and get a t-test.
    """
    protocol, _, measure = metric.removeprefix("test/").partition("/")
    errors = []
    if measure in measures.ALL and protocol != "natural":
        errors = [setup.sample_errors(protocol, measure) for setup in [reference, *setups]]
    kept = [table for table in errors if table is not None]
    if errors and len(kept) == len(errors) and len(kept[0]) > 1:
        pairs = (table.join(kept[0], on="sample") for table in kept[1:])
        found = [_wilcoxon((pair["error"] - pair["error_right"]).to_numpy()) for pair in pairs]
        unit = "test groups" if protocol == "group" else f"{protocol.upper()} samples"
        name = "Wilcoxon's signed-rank test"
    else:
        found = [_t_test(_by_seed(setup, reference, metric)) for setup in setups]
        name, unit = "a paired t-test", "seeds"
    others = [None if setup is reference else p for setup, p in zip(setups, found, strict=True)]
    return PairedTests(holm(others), name, unit)


def holm(p_values: list[float | None]) -> list[float | None]:
    """Return p-values adjusted by Holm's step-down method (1979)."""
    ascending = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted, largest = list(p_values), 0.0
    for step, (p, at) in enumerate(ascending):
        largest = max(largest, min(1.0, (len(ascending) - step) * p))
        adjusted[at] = largest
    return adjusted


def _wilcoxon(differences: np.ndarray) -> float | None:
    from scipy.stats import wilcoxon

    if len(differences) < 2:
        return None
    # Rounding error would give equal answers a sign, and break the ties among equal differences.
    differences = differences.round(12)
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def _by_seed(setup: Setup, reference: Setup, metric: str) -> np.ndarray:
    """Return the differences from `reference` under each seed that both have."""
    own, other = (
        dict(zip(sorted(each.by_seed), each.values(metric), strict=True))
        for each in (setup, reference)
    )
    return np.array([own[seed] - other[seed] for seed in own if seed in other])


def _t_test(differences: np.ndarray) -> float | None:
    from scipy.stats import ttest_1samp

    # Seeds that change nothing are one observation, not several.
    if len(differences) < 2 or not np.ptp(differences) >= _NO_DIFFERENCE:
        return None
    return float(ttest_1samp(differences, 0).pvalue)
