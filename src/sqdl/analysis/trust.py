"""Say what the labels showed, and what more of them would buy."""

import numpy as np
import polars as pl

from sqdl.analysis.shares import Shares

_MORE_LABELS = (100, 300)
_LEANING = 0.05


def label_notes(shares: Shares) -> list[str]:
    matched = shares.analysis.labels
    if matched is None:
        return []
    given, random, found = matched.labelled, pl.col("sheet").is_not_null(), pl.col("post") >= 0
    kinds = {
        "left empty": len(matched.rows) - len(given),
        "on posts that are not in this input": len(given.filter(random, pl.col("post").is_null())),
        "not from a random sample, which fix only their own posts": len(
            given.filter(~random, found)
        ),
        "unused, being neither in this input nor from a random sample": len(
            given.filter(~random, pl.col("post").is_null())
        ),
    }
    used = len(given.filter(random | found))
    notes = [", ".join([f"{used:,} labels used", *(f"{n:,} {k}" for k, n in kinds.items() if n)])]
    notes += _agreement(shares)
    if shares.irrelevant is not None:
        totals = shares.posterior.totals[: shares.grouping.members.shape[1]].sum(0)
        count = totals[-1] / totals.sum() * len(shares.analysis.table.posts)
        notes.append(f"About {count:,.0f} posts are irrelevant; shares are among the others.")
    return notes


def forecast(shares: Shares) -> str:
    """How wide the intervals are, and would be after a further audit."""
    classes, cells = shares.posterior.classes, shares.grouping.members.shape[1]
    widths = (shares.estimate.high - shares.estimate.low)[:, :classes]
    width = float(np.nan_to_num(widths).mean())
    if not width:
        return "Every post is labelled, so the shares are exact."
    narrowing = shares.posterior.narrowing(_MORE_LABELS, cells, shares.analysis.level)
    more = " more" * bool(shares.analysis.labels)
    after = [
        f"{100 * width * factor:.0f} with {count}{more}"
        for count, factor in zip(_MORE_LABELS, narrowing, strict=True)
    ]
    return (
        f"Intervals are {100 * width:.0f} points wide on average. They would be about "
        f"{after[0]} labels from `sqdl audit`, and {after[1]}."
    )


def _agreement(shares: Shares) -> list[str]:
    posterior, classes = shares.posterior, shares.analysis.pipeline.classes
    observed = posterior.corrections.observed
    if observed is None or not (answers := observed.answers[:, : len(classes)]).any():
        return []
    posts = posterior.prior.units.samples.posts.numpy()[observed.units]
    predicted = posterior.prior.cells.scored.evidence.probabilities[posts].argmax(1).numpy()
    agreed = answers[np.arange(len(answers)), predicted].sum() / answers.sum()
    own = shares.grouping.members.shape[1]
    after = posterior.totals[:own, : len(classes)]
    before = after.sum(1) @ posterior.prior.shares[:own] / after.sum()
    after = after.sum(0) / after.sum()
    line, most = (
        f"The model agreed with {agreed:.0%} of the random labels.",
        (before - after).argmax(),
    )
    if before[most] - after[most] < _LEANING:
        return [f"{line} It leaned no way by much."]
    return [
        f"{line} It leaned towards {classes[most]}: {before[most]:.0%} of all posts, "
        f"which the labels correct to {after[most]:.0%}."
    ]
