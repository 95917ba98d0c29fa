import numpy as np
import polars as pl
import pytest

SUBJECTS = ["seat", "snack", "gate", "ticket", "lounge", "pilot", "window", "coffee", "app", "fare"]


@pytest.fixture(scope="session")
def chatter():
    """Distinct posts with a `tool`'s verdict, alike in every brand and day."""

    def make(count, brands=("Acme Air", "Borealis", "Cirrus"), days=4, seed=0):
        rng = np.random.default_rng(seed)
        letters = rng.choice(list("bcdfghklmnprstvz"), (count, 7))
        subjects = rng.choice(SUBJECTS, count)
        return pl.DataFrame(
            {
                "text": [f"{a}, {''.join(b)}" for a, b in zip(subjects, letters, strict=True)],
                "tool": rng.choice(["negative", "neutral", "positive"], count),
                "brand": rng.choice(brands, count),
                "time": [f"2026-03-{day + 1:02}" for day in rng.integers(days, size=count)],
            }
        )

    return make


@pytest.fixture(scope="session")
def plant():
    """Makes a share of the posts `where` negative, and starts them with some words."""

    def change(posts, where, words, share, whole=False):
        chosen = where & (pl.Series(np.random.default_rng(1).random(len(posts))) < share)
        text = pl.lit(words) if whole else f"{words}. " + pl.col("text")
        return posts.with_columns(
            text=pl.when(chosen).then(text).otherwise("text"),
            tool=pl.when(chosen).then(pl.lit("negative")).otherwise("tool"),
        )

    return change
