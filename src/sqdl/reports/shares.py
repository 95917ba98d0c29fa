"""The report that an analyst forwards: findings, groups, trends, reasons and typical posts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from sqdl.analysis.contrasts import can_compare, compare
from sqdl.analysis.findings import has_net
from sqdl.analysis.reasons import Explainer, Reason
from sqdl.analysis.shares import Analysis, Shares
from sqdl.analysis.topics import Topics
from sqdl.analysis.typical import typical_posts
from sqdl.reports import tables
from sqdl.reports.colours import INK, class_colours
from sqdl.reports.opening import Opening, group_name, period_name, share_of, theme_kinds
from sqdl.reports.page import template
from sqdl.reports.trends import Trend, Trends

_MOST_GROUPS = 150  # the largest
_MOST_ROWS = 2_000
_MOST_LINES = 3  # in a trend of classes that have no order
_MOST_CLASSES = 9  # with typical posts
_PERIODS_EXPLAINED = 31
_PERIOD_RATE, _PERIOD_POSTS = 0.025, 4.5  # the least for a period's subject to be listed
_DOUBT = 2  # a page of chance phrases would bury the telling ones
_TOKENS = 1_000_000  # read for the groups' reasons, and again for the periods'


@dataclass
class Row:
    """A group or a period. `value`, `low` and `high` are of the measure that ranks them."""

    index: int
    name: str
    posts: int
    shares: list[float]
    value: float
    low: float
    high: float
    is_flagged: bool
    difference: str = ""  # against the rest, where that is clear
    reasons: list[Reason] = field(default_factory=list)
    themes: dict[str, list[Reason]] = field(default_factory=dict)
    trend: Trend | None = None

    @property
    def is_explained(self) -> bool:
        return bool(self.reasons or self.themes)


def shares_report(analysis: Analysis, opening: Opening, topics: Topics | None) -> str:
    table, classes, is_net = analysis.table, analysis.pipeline.classes, has_net(analysis)
    colours = class_colours(classes, analysis.pipeline.ordered)
    commonest = np.argsort(-opening.overall.shares[: len(classes)], kind="stable").tolist()
    column = len(classes) if is_net else commonest[0]
    kinds = theme_kinds(analysis, opening.overall.shares)

    by_group = analysis.by(table.groups)
    names = by_group.grouping.names
    groups = _rows(by_group, column, _MOST_GROUPS)
    groups.sort(key=lambda row: -np.nan_to_num(row.value, nan=-2))
    _explain(by_group, groups, column, kinds, topics)
    for finding in (sentence.finding for sentence in opening.findings):
        for row in groups if finding.period is None and finding.column == column else []:
            if names.select(table.groups).row(row.index) == finding.group:
                row.reasons = finding.reasons  # another sample of posts could rank them otherwise
    if len(groups) == 1 and opening.themes:
        groups[0].themes = opening.themes
    page: dict[str, Any] = {"periods": [], "grouped_by": _grouped_by(table.groups)}
    if "period" in table.keys and table.posts["period"].n_unique() > 1:
        lines = {column: INK} if is_net else {at: colours[at] for at in commonest[:_MOST_LINES]}
        by_period = analysis.by(["period"])
        page["overall"] = overall = Trends(by_period, lines, is_net)
        page["trend"] = overall.of(np.arange(len(by_period.grouping.names)))
        page["lines"] = {} if is_net else {classes[at]: colour for at, colour in lines.items()}
        page["periods"] = sorted(
            _rows(by_period, column, _PERIODS_EXPLAINED), key=lambda row: row.index
        )
        page["period_count"] = len(by_period.grouping.names)
        _explain(by_period, page["periods"], column, {}, topics)
        for row in page["periods"]:
            least = max(_PERIOD_RATE, _PERIOD_POSTS / row.posts)
            row.reasons = [each for each in row.reasons if max(each.rates) >= least]
        if len(groups) > 1:
            page["each"] = each = Trends(analysis.by(table.keys), lines, is_net)
            wanted = names.select(table.groups)[[row.index for row in groups]]
            for row, trend in zip(groups, each.by_group(wanted), strict=True):
                row.trend = trend
    typical = typical_posts(by_group)
    return template("shares.html").render(
        opening=opening,
        subtitle=_subtitle(analysis, len(names)),
        level=tables.percent(analysis.level),
        is_net=is_net,
        measure="net sentiment" if is_net else f"the share of “{classes[column]}”",
        legend=dict(zip(classes, colours, strict=True)),
        groups=groups,
        group_count=len(names),
        typical=[
            (classes[at], [(text, _source_of(analysis, post)) for post, text in typical[at]])
            for at in sorted(commonest[:_MOST_CLASSES])
            if typical[at]
        ],
        checks_words=analysis.pipeline.error_model.flags_ is not None,
        tables=_tables(analysis),
        notes=analysis.notes,
        share_of=share_of,
        **page,
    )


def _rows(shares: Shares, column: int, most: int) -> list[Row]:
    """The largest groups."""
    grouping, classes = shares.grouping, len(shares.analysis.pipeline.classes)
    flagged = shares.flagged.tolist()
    rows = []
    for at in np.argsort(-grouping.sizes, kind="stable")[:most].tolist():
        values = grouping.names.row(at, named=True)
        if "period" in values:
            name = period_name(values["period"], grouping.names["period"])
        else:
            name = group_name(tuple(values[key] for key in grouping.columns)) or "All posts"
        parts = np.nan_to_num(shares.estimate.shares[at, :classes]).tolist()
        value, low, high = (float(each[at, column]) for each in shares.estimate)
        rows.append(Row(at, name, int(grouping.sizes[at]), parts, value, low, high, flagged[at]))
    return rows


def _explain(
    shares: Shares,
    rows: list[Row],
    column: int,
    kinds: dict[str, np.ndarray],
    topics: Topics | None,
) -> None:
    """Give each row its reasons against the rest, and the themes of its `kinds` of post."""
    members, columns = shares.grouping.members, shares.grouping.columns
    everything = sparse.csr_matrix(np.ones((1, members.shape[1])))
    sides = sparse.vstack([members[[row.index for row in rows]], everything], "csr")
    explainer = Explainer(shares, sides, topics, _TOKENS)
    for row in rows:
        row.themes = explainer.themes(members[row.index].indices, kinds)
    if not can_compare(shares.analysis, columns):
        return
    contrasts = compare(shares.analysis, "rest", columns)
    by_group = {row.index: row for row in rows}
    compared = contrasts.names.join(
        shares.grouping.names, on=[*columns, "all"], maintain_order="left"
    )
    for at, group in enumerate(compared["group"]):
        if group in by_group:
            [by_group[group].reasons] = explainer.behind(contrasts, at, [column], _DOUBT)
            if contrasts.is_clear[at, column]:
                size = {name: values[at, column] for name, values in contrasts.summary.items()}
                by_group[group].difference = tables.with_interval(size)


def _grouped_by(groups: list[str]) -> str:
    return " and ".join(column.removeprefix("by:") for column in groups)


def _subtitle(analysis: Analysis, groups: int) -> str:
    posts = analysis.table.posts
    parts = [f"{len(posts):,} post{'s' * (len(posts) > 1)}", *[f"{groups:,} groups"] * (groups > 1)]
    if "period" in posts.columns:
        times = pl.Series([posts["time"].min(), posts["time"].max()])
        span = " to ".join(dict.fromkeys(f"{time.day} {time:%b %Y}" for time in times))
        parts.append(f"{span} ({getattr(posts['period'].dtype, 'time_zone', None) or 'UTC'} time)")
    return " · ".join(parts)


def _source_of(analysis: Analysis, post: int) -> str:
    columns = [column for column in analysis.table.groups if column != "topic"]
    return group_name(tuple(analysis.table.posts[column][post] for column in columns))


def _tables(analysis: Analysis) -> list[tables.Table]:
    cuts = {"Shares": analysis.table.groups}
    if "period" in analysis.table.keys:
        cuts["Shares by period"] = analysis.table.keys
    interval = f"{tables.percent(analysis.level)} interval"
    return [
        tables.shares_table(
            analysis.by(columns).table(net=True), f"{title} ({interval})", _MOST_ROWS
        )
        for title, columns in cuts.items()
    ]
