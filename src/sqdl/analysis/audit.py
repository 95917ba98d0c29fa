"""Draw posts to label: at random, with known chances, and spread over groups and scores."""

import zlib

import numpy as np
import polars as pl

from sqdl.analysis.shares import Shares
from sqdl.analysis.sheets import IRRELEVANT, mark
from sqdl.analysis.source import user_names
from sqdl.analysis.topics import SEPARATOR
from sqdl.data.reading.labels import CHOICE_SEPARATOR, label_keys
from sqdl.errors import SqdlError
from sqdl.uncertainty import sampling

_SMALL_GROUP_FAVOUR = 0.5
_EVEN_POSTS = 50  # drawn whatever the model says, to find where it is sure and wrong


def draw_sheet(shares: Shares, count: int, per_group: bool, seed: int) -> pl.DataFrame:
    """`count` texts in all or in each group, but none that is already on a sheet."""
    analysis, grouping, posterior = shares.analysis, shares.grouping, shares.posterior
    pipeline, table, cell = analysis.pipeline, analysis.table, grouping.cell_of_post
    asked = analysis.labels.rows["hash"].to_numpy() if analysis.labels else np.zeros(0, "u8")
    posts, rng = table.posts, np.random.default_rng([seed, len(asked)])
    unit = posterior.prior.units.of_post[: len(posts)]
    # A post of several topics is drawn for the first.
    group = np.asarray(grouping.members.argmax(axis=0)).ravel()[cell]
    units = pl.DataFrame(
        {
            "hash": table.scored.texts,
            "group": group,
            "stratum": group * per_group,
            "place": sampling.by_score(posterior.probabilities[unit], group),
            "doubt": posterior.worth_labelling()[unit],
            "weight": posts["weight"] if "weight" in posts.columns else 1.0,
        }
    )
    units = (
        units.with_row_index("post")
        .remove(pl.col("hash").is_in(pl.Series(asked).implode()))
        .group_by("hash", "stratum")
        .agg(pl.col("post", "group", "place", "doubt").first(), pl.col("weight").sum())
        .filter(pl.col("weight") > 0)
        .sort("place", "post")
    )
    if units.is_empty():
        raise SqdlError("Every post is already on a sheet, so there is nothing left to draw.")
    stratum = units["stratum"].rank("dense").to_numpy().astype(int) - 1
    even = min(_EVEN_POSTS / (count * (stratum.max() + 1)), 0.5)
    weight, doubt = pl.col("weight"), pl.col("doubt")
    worth = even + (1 - even) * doubt / doubt.mean().over("group")
    # A heavy text is worth a label however sure the model is, as it may be wrong about all copies.
    size = weight * pl.max_horizontal(worth, 1 - weight.median() / weight)
    # Every group is reported, so a small one gets more than its proportion.
    sizes = units.select(size / weight.sum().over("group") ** _SMALL_GROUP_FAVOUR)
    chances = sampling.chances(sizes.to_series().to_numpy(), stratum, count)
    stands_for = pl.col("weight").sum().over("group") / pl.col("chance").sum().over("group")
    units = units.with_columns(chance=chances).with_columns(stands_for=stands_for)
    drawn = units.filter(sampling.systematic(chances, stratum, rng))
    # Shuffled, so that a sheet filled in from the top is a random sample too.
    drawn = drawn[rng.permutation(len(drawn))]
    tag = zlib.crc32(drawn["post"].to_numpy().tobytes())
    choices = list(pipeline.classes) + [IRRELEVANT] * (
        IRRELEVANT not in label_keys(pipeline.classes)
    )
    sheet = posts[drawn["post"]].select(
        "row",
        *grouping.columns,
        table.texts[drawn["post"].to_numpy()],
        label=pl.lit(None, pl.String),
        choices=pl.lit(CHOICE_SEPARATOR.join(choices)),
        chance=drawn["chance"].round_sig_figs(3),
        draw=mark(drawn["stands_for"], len(posts), tag),
    )
    topic = pl.col("^topic$").str.replace_all(SEPARATOR, ", ")
    return user_names(sheet.with_columns(topic))
