"""Draw posts to label: at random, with known chances, and spread over groups and scores."""

import zlib

import numpy as np
import polars as pl

from sqdl.analysis.grouping import Grouping
from sqdl.analysis.sheets import IRRELEVANT, mark
from sqdl.analysis.source import user_names
from sqdl.analysis.topics import SEPARATOR
from sqdl.data.reading.labels import CHOICE_SEPARATOR, label_keys
from sqdl.errors import SqdlError
from sqdl.pipeline.pipeline import Pipeline


def draw_sheet(
    pipeline: Pipeline,
    grouping: Grouping,
    count: int,
    per_group: bool,
    seed: int,
    asked: np.ndarray,
) -> pl.DataFrame:
    """`count` texts in all or in each group, but none whose hash is among those `asked` before."""
    table, rng = grouping.table, np.random.default_rng([seed, len(asked)])
    posts, cell = table.posts, grouping.cell_of_post
    found = pipeline.error_model.calibrate(table.scored.evidence.probabilities).numpy()
    # A post of several topics is drawn for the first.
    group = np.asarray(grouping.members.argmax(axis=0)).ravel()[cell]
    units = pl.DataFrame(
        {
            "hash": table.scored.texts,
            "stratum": group * per_group,
            "place": (group * found.shape[1] + found.argmax(1)) + found.max(1) / 2,
            "doubt": pipeline.error_model.worth_labelling(found),
            "weight": posts["weight"] if "weight" in posts.columns else 1.0,
        }
    )
    units = (
        units.with_row_index("post")
        .remove(pl.col("hash").is_in(pl.Series(asked).implode()))
        .group_by("hash", "stratum")
        .agg(pl.col("post", "place", "doubt").first(), pl.col("weight").sum())
        .filter(pl.col("weight") > 0)
        .sort("place", "post")
    )
    if units.is_empty():
        raise SqdlError("Every post is already on a sheet, so there is nothing left to draw.")
    stratum = units["stratum"].rank("dense").to_numpy().astype(int) - 1
    chances = _chances((units["weight"] * units["doubt"]).to_numpy(), stratum, count)
    stands_for = pl.col("weight").sum().over("stratum") / pl.col("chance").sum().over("stratum")
    units = units.with_columns(chance=chances).with_columns(stands_for=stands_for)
    drawn = units.filter(_systematic(chances, stratum, rng))
    # Shuffled, so that a sheet filled in from the top is a random sample too.
    drawn = drawn[rng.permutation(len(drawn))]
    tag = zlib.crc32(drawn["post"].to_numpy().tobytes())
    choices = list(pipeline.classes) + [IRRELEVANT] * (
        IRRELEVANT not in label_keys(pipeline.classes)
    )
    sheet = posts[drawn["post"]].select(
        "row",
        *grouping.columns,
        "text",
        label=pl.lit(None, pl.String),
        choices=pl.lit(CHOICE_SEPARATOR.join(choices)),
        chance=drawn["chance"].round_sig_figs(3),
        draw=mark(drawn["stands_for"], len(posts), tag),
    )
    topic = pl.col("^topic$").str.replace_all(SEPARATOR, ", ")
    return user_names(sheet.with_columns(topic))


def _chances(sizes: np.ndarray, stratum: np.ndarray, count: int) -> np.ndarray:
    """In proportion to `sizes`, but at most 1, and adding up to `count` in each stratum."""
    certain = np.bincount(stratum)[stratum] <= count
    while True:
        left = count - np.bincount(stratum, certain)
        scale = left / np.bincount(stratum, sizes * ~certain).clip(min=1e-300)
        chances = np.where(certain, 1, sizes * scale[stratum])
        if chances.max() <= 1:
            return chances
        certain |= chances > 1


def _systematic(chances: np.ndarray, stratum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lay the chances end to end, and take every whole step from a random start."""
    start = rng.uniform(1e-6, 1 - 1e-6, stratum.max() + 1)[stratum]
    ends = chances.cumsum()
    return np.floor(ends + start) > np.floor(np.append(0, ends[:-1]) + start)
