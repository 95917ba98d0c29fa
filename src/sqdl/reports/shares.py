"""The analyst's report: shares by group, trends, and what is and is not certain."""

import numpy as np
import polars as pl

from sqdl.analysis.shares import Analysis
from sqdl.reports import plots, tables
from sqdl.reports.page import Section, render

_MAX_PLOTTED = 150  # groups, the largest first
_MAX_ROWS = 5_000
_MAX_POST_SHOWN = 400


def shares_report(analysis: Analysis) -> str:
    classes, groups = analysis.pipeline.classes, analysis.table.groups
    finest, by_group = analysis.by(analysis.table.keys).table(), analysis.by(groups).table()
    legend = dict(zip(classes, plots.class_colours(classes), strict=True))
    interval = f"{tables.percent(analysis.level)} interval"
    sections = [_by_group(by_group, groups, legend, interval)]
    if "period" in finest.columns:
        sections.append(_trends(finest, by_group, groups, legend, interval))
    if analysis.pipeline.error_model.flags_:
        sections.append(_flags(finest))
    sections.append(_typical(analysis))
    return render("Sentiment shares", analysis.notes, sections)


def _name(columns: list[str]) -> pl.Expr:
    parts = [pl.col(column).replace("", tables.EMPTY_GROUP) for column in columns]
    return (pl.concat_str(parts, separator=", ") if parts else pl.lit("all posts")).alias("name")


def _largest(by_group: pl.DataFrame, classes: int) -> tuple[pl.DataFrame, str]:
    shown = by_group.sort("n", descending=True, maintain_order=True).head(_MAX_PLOTTED * classes)
    return shown, f" The {_MAX_PLOTTED} largest groups are drawn." * (len(shown) < len(by_group))


def _by_group(
    by_group: pl.DataFrame, groups: list[str], legend: dict[str, str], interval: str
) -> Section:
    shown, cut = _largest(by_group, len(legend))
    figures = []
    for name, colour in legend.items():
        rows = shown.filter(pl.col("class") == name).sort(
            "share", descending=True, maintain_order=True
        )
        rows = rows.with_columns(
            pl.when("flagged")
            .then(pl.lit(f"{tables.FLAG} "))
            .otherwise(pl.lit(""))
            .add(_name(groups))
            .alias("name")
        )
        values = rows.select("share", "low", "high").to_numpy().T
        figures.append((name, plots.intervals(rows["name"].to_list(), values, colour)))
    title = (
        f"By {' and '.join(column.removeprefix('by:') for column in groups)}"
        if groups
        else "All posts"
    )
    text = f"A dot is the estimated share of the posts, and a bar its {interval}.{cut}"
    text += f" {tables.FLAG} marks a flagged group." * shown["flagged"].any()
    table = tables.shares_table(by_group, f"Shares ({interval})", _MAX_ROWS)
    return Section(title, text, figures=figures, tables=[table])


def _trends(
    finest: pl.DataFrame,
    by_group: pl.DataFrame,
    groups: list[str],
    legend: dict[str, str],
    interval: str,
) -> Section:
    shown, cut = _largest(by_group, len(legend))
    local = finest.with_columns(pl.col("period").dt.replace_time_zone(None), _name(groups))
    periods = local["period"].unique().sort().to_numpy()
    margin = np.diff(periods).min() / 3 if len(periods) > 1 else np.timedelta64(1, "D")
    span = (periods[0] - margin, periods[-1] + margin)
    figures = []
    plotted = local.join(shown, on=groups, how="semi", maintain_order="left") if groups else local
    for _, series in plotted.group_by(groups or "name", maintain_order=True):
        values = np.full((3, len(periods), len(legend)), np.nan)
        places = np.searchsorted(periods, series["period"].to_numpy()[:: len(legend)])
        values[:, places] = (
            series.select("share", "low", "high").to_numpy().T.reshape(3, -1, len(legend))
        )
        caption = f"{series['name'][0][:60]} ({series['n'].sum() // len(legend):,} posts)"
        figures.append((caption, plots.trend(periods, values, list(legend.values()), span)))
    zone = getattr(finest["period"].dtype, "time_zone", None)
    text = f"A band is the {interval}. Periods are in {zone} time; a gap has no posts.{cut}"
    table = tables.shares_table(finest, f"Shares by period ({interval})", _MAX_ROWS)
    return Section("Over time", text, legend, figures, tables=[table])


def _flags(finest: pl.DataFrame) -> Section:
    flagged = finest.filter("flagged")
    if flagged.is_empty():
        return Section("Flagged groups", "None: all are in words like those of the training data.")
    text = "Their words are unlike the training data's, so the model may misjudge them."
    return Section(
        "Flagged groups", text, tables=[tables.shares_table(flagged, "Flagged", _MAX_ROWS)]
    )


def _typical(analysis: Analysis) -> Section:
    sureness, best = analysis.table.scored.evidence.probabilities.max(1)
    posts = analysis.table.posts.select(
        pl.col("text"),
        pl.Series("class", analysis.pipeline.classes).gather(best.numpy()),
        sureness=pl.Series(sureness.numpy()),
        hash=pl.Series(analysis.table.scored.texts),
    )
    posts = posts.unique("hash").sort("sureness", "hash", descending=True)
    posts = posts.group_by("class").head(5).with_columns(pl.col("text").str.head(_MAX_POST_SHOWN))
    lists = [
        (name, posts.filter(pl.col("class") == name)["text"].to_list() or ["None."])
        for name in analysis.pipeline.classes
    ]
    return Section("Typical posts", "The posts that the model is surest of.", lists=lists)
