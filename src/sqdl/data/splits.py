"""Seeded, stratified splits that keep copies of one text on one side."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    fit: np.ndarray
    held: np.ndarray

    @classmethod
    def holding_out(cls, rows: np.ndarray, families: np.ndarray) -> "Split":
        return cls(np.flatnonzero(~np.isin(families, families[rows])), rows)


def split_posts(
    labels: np.ndarray, families: np.ndarray, fractions: list[float], seed: int
) -> list[Split]:
    """One split per fraction, each holding out its own part of every class."""
    _, first, family, sizes = np.unique(
        families, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.random.default_rng(seed).permutation(len(first))
    part = np.empty(len(first), dtype=np.int64)
    for label in np.unique(labels[first]):
        members = order[labels[first[order]] == label]
        middle = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        part[members] = np.searchsorted(np.cumsum(fractions), middle)
        if len(members) > 1:
            part[members[0]] = 0  # even a rare class is held out
    parts = part[family]
    for label in np.unique(labels):
        rows = labels == label
        if np.ptp(parts[rows]) == 0:  # held out together, the class would be unknown to the model
            parts[family == family[rows][-1]] = len(fractions)
    return _splits(parts, families, len(fractions))


def split_groups(
    labels: np.ndarray, families: np.ndarray, groups: np.ndarray, fractions: list[float], seed: int
) -> list[Split]:
    """The same with whole groups, each dealt to the part that most lacks its classes."""
    _, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((group.max() + 1, labels.max() + 1))
    np.add.at(counts, (group, labels), 1)
    counts /= counts.sum(axis=0).clip(min=1)
    rest = 1 - sum(fractions)
    wanted = np.array([*fractions, rest] if rest > 1e-9 else fractions)
    filled = np.zeros((len(wanted), counts.shape[1]))
    part = np.empty(len(counts), dtype=np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    # Giant groups go first, so that the others can even out what they upset.
    for index in shuffled[np.argsort(counts[shuffled].mean(axis=1) < 0.1, kind="stable")]:
        part[index] = ((filled + counts[index] / 2) @ counts[index] / wanted).argmin()
        filled[part[index]] += counts[index]
    return _splits(part[group], families, len(fractions))


def _splits(part: np.ndarray, families: np.ndarray, count: int) -> list[Split]:
    held = [np.flatnonzero(part == index) for index in range(count)]
    return [Split.holding_out(rows, families) for rows in held if len(rows)]
