"""Say what the labels showed, and what more of them would buy."""

import numpy as np
import polars as pl

from sqdl.analysis.coders import agreement
from sqdl.analysis.sampled import could_be_drawn
from sqdl.analysis.shares import Analysis, Shares
from sqdl.uncertainty.forecast import narrowing

_MORE_LABELS = (100, 300)
_LEANING = 0.05


def label_notes(analysis: Analysis) -> list[str]:
    matched = analysis.labels
    if matched is None:
        return []
    # Posts are counted, not rows, since several coders may have labelled one.
    given = matched.labelled.sort("sheet", nulls_last=True).unique("item", keep="first")
    random, found = pl.col("sheet").is_not_null(), pl.col("post") >= 0
    kinds = {
        "left empty": matched.rows["item"].n_unique() - len(given),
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
    if (coders := agreement(matched)) is not None:
        notes.append(str(coders))
    notes += [*_out_of_reach(analysis), *_agreement(analysis)]
    if (irrelevant := analysis.by([]).irrelevant) is not None:
        notes.append(
            f"About {irrelevant[0]:,.0f} posts are irrelevant; shares are among the others."
        )
    return notes


def forecast(shares: Shares) -> str:
    """How wide the intervals are, and would be after a further audit."""
    analysis = shares.analysis
    widths = (shares.estimate.high - shares.estimate.low)[:, : len(analysis.pipeline.classes)]
    width = float(np.nan_to_num(widths).mean())
    if width < 1e-9:
        return "Every post is labelled, so the shares are exact."
    factors = narrowing(analysis.posterior, shares.grouping.members, _MORE_LABELS, analysis.level)
    more = " more" if analysis.labels else ""
    after = [
        f"{100 * width * factor:.0f} with {count}{more}"
        for count, factor in zip(_MORE_LABELS, factors, strict=True)
    ]
    return (
        f"Intervals are {100 * width:.0f} points wide on average. They would be about "
        f"{after[0]} labels from `sqdl audit`, and {after[1]}."
    )


def _out_of_reach(analysis: Analysis) -> list[str]:
    """Tell of posts that no audit could have drawn."""
    table, draws = analysis.table, analysis.draws
    if not draws:
        return []
    notes = []
    reached = np.logical_or.reduce([could_be_drawn(draw, table) for draw in draws])
    if count := int((table.is_counted & ~reached).sum()):
        conditions = dict.fromkeys(condition for draw in draws for condition in draw.filters)
        notes.append(
            f"The audit drew only posts with {' and '.join(conditions)}, so its labels say little "
            f"about the other {count:,}. To check those, audit again without that restriction."
        )
    if any(draw.has_unknown_filter or draw.has_unknown_weight for draw in draws):
        notes.append(
            "The audit was filtered or weighted by a column that this input lacks. "
            "With that column, its labels could say more."
        )
    return notes


def _agreement(analysis: Analysis) -> list[str]:
    posterior, classes = analysis.posterior, analysis.pipeline.classes
    if analysis.pipeline.word_guides is not None:  # there is no model to agree with
        return []
    if posterior.labels is None or (random := posterior.labels.random) is None:
        return []
    notes = []
    if count := int(random.was_trained_on.sum()):
        notes.append(
            f"The model trained on {count:,} of the labelled posts. Those count as a sample of "
            "the shares, but not as a test of the model."
        )
    is_inferred = (
        posterior.cells.scored.imputation_sd[posterior.cells.units.posts[random.units]] > 0
    )
    tests = random.take(~random.was_trained_on & ~is_inferred)
    answers = posterior.probabilities[tests.units, : len(classes)] * tests.weights[:, None]
    if not answers.any():
        return notes
    predicted = posterior.rater_verdicts(tests.units)
    agreed = answers[np.arange(len(answers)), predicted].sum() / answers.sum()
    said = np.bincount(predicted, answers.sum(1), len(classes))
    by_chance = said @ answers.sum(0) / answers.sum() ** 2
    line = f"The model agreed with {agreed:.0%} of the labels, where chance gives {by_chance:.0%}."
    before, after = posterior.prior.overall_shares(), analysis.totals[:, : len(classes)].sum(0)
    after = after / after.sum()
    most = (before - after).argmax()
    if not before[most] - after[most] >= _LEANING:
        return [*notes, f"{line} It leaned no way by much."]
    return [
        *notes,
        f"{line} It leaned towards {classes[most]}: {before[most]:.0%} of all posts, "
        f"which the labels correct to {after[most]:.0%}.",
    ]
