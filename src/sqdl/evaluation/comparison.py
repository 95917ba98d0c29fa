"""Rank finished runs: mean and spread over seeds, and a paired test against the best."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sqdl import runs
from sqdl.errors import SqdlError, suggest

HIGHER_IS_BETTER = ("accuracy", "precision", "recall", "f1", "coverage")
_MIN_PAIRED_GROUPS = 8
_NOT_SETTINGS = ("seed", "logger", "cache", "device", "compare", "summary")


@dataclass
class Setup:
    """The runs that differ only by seed."""

    config: dict[str, Any]
    folders: dict[int, Path]
    name: str = ""
    p_value: float | None = None

    def __post_init__(self) -> None:
        self.metrics = [runs.read_metrics(self.folders[seed]) for seed in sorted(self.folders)]

    def values(self, metric: str) -> np.ndarray:
        return np.array([metrics.get(metric, np.nan) for metrics in self.metrics])

    def group_errors(self, measure: str) -> np.ndarray:
        """Each test group's error, as its mean over the seeds."""
        tables = [
            pl.read_csv(
                folder / runs.TEST_SHARES, schema_overrides={"group": pl.String, "class": pl.String}
            )
            for folder in self.folders.values()
        ]
        gap = pl.col("share") - pl.col("true")
        error = gap.cum_sum().abs().sum() if measure == "emd" else gap.abs().mean()
        errors = pl.concat(
            t.filter(pl.col("protocol") == "group").group_by("group").agg(error) for t in tables
        )
        return errors.group_by("group").mean().sort("group")["share"].to_numpy()


@dataclass
class Ranking:
    """Setups with the same test data, best first."""

    data: str
    setups: list[Setup]
    ranked_by: str
    tested_on: str
    paired_over: str


def rank(folders: list[Path], metric: str = "val/error") -> list[Ranking]:
    by_settings: dict[str, dict[int, tuple[Path, runs.Record]]] = defaultdict(dict)
    for folder in folders:
        record = runs.Record.read(folder)
        settings = {k: v for k, v in record.config.items() if not k.startswith(_NOT_SETTINGS)}
        key, seed = repr(sorted(settings.items())), record.config["seed"]
        while seed in by_settings[key] and by_settings[key][seed][1].identity != record.identity:
            key += "'"  # the same settings on a file that has changed
        by_settings[key][seed] = folder, record
    # Where the seed draws the split, only setups with the same seeds have the same test data.
    by_data: dict[frozenset[str], list[Setup]] = defaultdict(list)
    for seeds in by_settings.values():
        config = next(iter(seeds.values()))[1].config
        setup = Setup(config, {seed: folder for seed, (folder, _) in seeds.items()})
        by_data[frozenset(record.test_data for _, record in seeds.values())].append(setup)
    return [_ranking(setups, metric) for setups in by_data.values()]


def _ranking(setups: list[Setup], metric: str) -> Ranking:
    known = setups[0].metrics[0]
    if metric not in known:
        raise SqdlError(
            f"The runs on {setups[0].config['data']} have no '{metric}'. {suggest(metric, known)}"
        )
    sign = -1 if metric.endswith(HIGHER_IS_BETTER) else 1
    setups.sort(key=lambda setup: np.nan_to_num(sign * setup.values(metric).mean(), nan=np.inf))
    _name(setups)
    measure = "emd" if "test/app/emd" in known else "ae"
    many_groups = (
        "test/group/ae" in known and len(setups[0].group_errors(measure)) >= _MIN_PAIRED_GROUPS
    )
    main = f"test/{'group' if many_groups else 'app'}/{measure}"
    tested = metric if metric.startswith("test/") else main
    over_groups = many_groups and tested == main
    best = setups[0]
    for setup in setups[1:]:
        if over_groups:
            setup.p_value = _paired_p(setup.group_errors(measure) - best.group_errors(measure))
        else:
            own, bests = (
                dict(zip(sorted(s.folders), s.values(tested), strict=True)) for s in (setup, best)
            )
            setup.p_value = _paired_p(
                np.array([own[seed] - bests[seed] for seed in own if seed in bests])
            )
    return Ranking(
        best.config["data"], setups, metric, tested, "test groups" if over_groups else "seeds"
    )


def _paired_p(differences: np.ndarray) -> float | None:
    from scipy.stats import ttest_1samp

    # Seeds that change nothing are one observation, not several.
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return None
    return float(ttest_1samp(differences, 0).pvalue)


def _name(setups: list[Setup]) -> None:
    """By the choices that differ, and the settings that differ within one choice."""

    def varies(key: str, among: list[Setup]) -> bool:
        return len({repr(setup.config.get(key)) for setup in among}) > 1

    for setup in setups:
        parts = []
        for key, value in setup.config.items():
            group, dot, _ = key.partition(".")
            alike = [s for s in setups if not dot or s.config.get(group) == setup.config.get(group)]
            if not key.startswith(_NOT_SETTINGS) and varies(key, alike):
                parts.append(f"{key}={value}")
        setup.name = " ".join(
            parts or (f"{key}={setup.config[key]}" for key in ("features", "model"))
        )
