"""What the report and the terminal open with, in plain sentences."""

from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
import polars as pl

from sqdl.analysis import findings, trust
from sqdl.analysis.contrasts import cell_count
from sqdl.analysis.findings import Finding, has_net
from sqdl.analysis.phrases import readable
from sqdl.analysis.reasons import Explainer, Reason
from sqdl.analysis.shares import Analysis, Shares
from sqdl.analysis.topics import Topics
from sqdl.reports.tables import EMPTY_GROUP, percent, points
from sqdl.uncertainty.posterior import Estimate

_TOKENS = 100_000  # read for the main themes
_MOST_GROUPS = 500  # beyond which the closing lines speak of the file as a whole
_NAMED_CLASSES = 5
_LONGEST_NAME = 60
_ENOUGH_FINDINGS = 3


@dataclass
class Sentence:
    claim: str
    detail: str
    example: str
    tone: float  # whether it is good news or bad
    finding: Finding

    def __str__(self) -> str:
        return f"{self.claim} {self.detail}"


@dataclass
class Opening:
    overall: Estimate  # of all posts, for each measure
    picture: str
    findings: list[Sentence]
    background: list[str]  # claims no difference
    themes: dict[str, list[Reason]]
    trust: str


def opening(analysis: Analysis, topics: Topics | None, forecast: bool) -> Opening:
    """The `forecast` of what labels would buy takes longer than all the rest."""
    groups, found = analysis.table.groups, findings.find(analysis, topics)
    shares = analysis.by(groups if cell_count(analysis, groups) <= _MOST_GROUPS else [])
    everything = analysis.by([]).grouping.members
    overall = Estimate(*(values[0] for values in analysis.by([]).estimate))
    background = _nothing_found(analysis, found)
    themes = {}
    if len(found.found) < _ENOUGH_FINDINGS:
        explainer = Explainer(shares, everything, topics, _TOKENS)
        themes = explainer.themes(everything.indices, theme_kinds(analysis, overall.shares))
        background += [
            f"{name} mention {_listed(themes[name])} more than others." for name in themes
        ]
    picture, sentences = _picture(analysis, overall), [*map(_sentence, found.found)]
    return Opening(overall, picture, sentences, background, themes, _trust(shares, found, forecast))


def theme_kinds(analysis: Analysis, shares: np.ndarray) -> dict[str, np.ndarray]:
    """The posts whose subjects are worth naming: the negative and positive, or the commonest."""
    classes = analysis.pipeline.classes
    if has_net(analysis):
        polarity = np.array(analysis.pipeline.polarity)
        return {"Negative posts": 1.0 * (polarity < 0), "Positive posts": 1.0 * (polarity > 0)}
    commonest = np.argsort(-shares[: len(classes)])[:2]
    return {f"“{classes[at]}” posts": np.eye(len(classes))[at] for at in commonest}


def group_name(values: tuple[str, ...]) -> str:
    return ", ".join(readable(value or EMPTY_GROUP, _LONGEST_NAME) for value in values)


def period_name(period: datetime, periods: pl.Series) -> str:
    """As short as tells the `periods` apart."""
    if (periods.dt.time() != time.min).any():
        return f"{period.day} {period:%b %Y, %H:%M}"
    is_month = (periods.dt.day() == 1).all() and periods.n_unique() > 1
    return f"{period:%B %Y}" if is_month else f"{period.day} {period:%b %Y}"


def share_of(reason: Reason) -> str:
    """Phrases that pull the other way can leave one with more than the whole difference."""
    share = abs(reason.share or 0)
    return "all" if share >= 0.995 else percent(share) if share >= 0.005 else "under 1%"


def _picture(analysis: Analysis, overall: Estimate) -> str:
    classes, count = analysis.pipeline.classes, len(analysis.table.posts)
    if np.isnan(overall.shares).any():
        return f"None of the {count:,} posts counts: each has no weight or is irrelevant."
    named = np.sort(np.argsort(-overall.shares[: len(classes)])[:_NAMED_CLASSES])
    parts = [
        f"{percent(overall.shares[at])}{' are' * bool(at == named[0])} {classes[at]}"
        for at in named.tolist()
    ]
    parts += [f"the rest in {len(classes) - len(named)} other classes"] * (
        len(named) < len(classes)
    )
    weighed = ", by weight" * ("weight" in analysis.table.posts.columns)
    line = f"Of {count:,} post{'s' * (count > 1)}{weighed}, about {_joined(parts)}."
    if has_net(analysis):
        net, low, high = (points(values[-1]) for values in overall)
        line += (
            f" Net sentiment, the positive share less the negative, is {net} "
            f"({percent(analysis.level)} interval {low} to {high})."
        )
    return line


def _nothing_found(analysis: Analysis, found: findings.Findings) -> list[str]:
    if found.too_many:
        return ["There are too many groups and periods to compare them all. Use longer periods."]
    if found.found or cell_count(analysis, analysis.table.keys) == 1:
        return []
    if not found.comparisons:
        return [f"Nothing is compared, as that takes {findings.FEWEST_POSTS} posts on each side."]
    kinds = ["group"] * bool(analysis.table.groups) + ["period"] * ("period" in analysis.table.keys)
    return [f"No {' or '.join(kinds)} stands out by more than chance or the model's error allows."]


def _sentence(finding: Finding) -> Sentence:
    analysis, size = finding.contrasts.shares.analysis, finding.size
    difference, name = size["difference"], group_name(finding.group)
    verb, where = "is" if finding.period is None else "was", f" for {name}" * bool(finding.group)
    if has_net(analysis):
        subject = f"Sentiment{where}" if where else "Overall sentiment"
        claim = f"{subject} {verb} more {'positive' if difference > 0 else 'negative'}"
        measure, shown = "Net sentiment", points
    else:
        kind = analysis.pipeline.classes[finding.column]
        claim = f"“{kind}” {verb} {'more' if difference > 0 else 'less'} common{where}"
        measure, shown = "Its share", percent
    low, high = sorted(round(100 * abs(size[bound])) for bound in ("low", "high"))
    own, difference = round(finding.own, 2), round(difference, 2)  # so that the figures add up
    detail = (
        f"{measure} {verb} {shown(own)} against "
        f"{shown(own - difference)}: {100 * abs(difference):.0f} points "
        f"{'higher' if difference > 0 else 'lower'} ({percent(analysis.level)} interval "
        f"{low} to {high}). {_why(finding.reasons)}"
    )
    telling = [each for each in finding.reasons if (each.share or 0) > 0 and not each.is_rarer]
    example = telling[0].examples[0] if telling and not telling[0].is_flood else ""
    return Sentence(
        f"{claim} {_against(finding)}.", detail, example, difference * has_net(analysis), finding
    )


def _against(finding: Finding) -> str:
    grouping = finding.contrasts.shares.grouping
    if finding.period is None:
        others = {*grouping.names.select(grouping.columns).head(3).rows()} - {finding.group}
        return f"than for {group_name(others.pop()) if grouping.is_pair else 'the rest'}"
    periods = grouping.names["period"].unique().sort()
    own, kind = period_name(finding.period, periods), finding.names["kind"]
    if kind == "later":
        return f"from {own} on than before"
    days = round(np.diff(periods.dt.epoch("s")).min() / 86_400, 1)
    unit = {1: "day", 7: "week"}.get(days, "month" if 27 < days < 32 else "period")
    start = {"day": "on", "month": "in"}.get(unit, f"in the {unit} from")
    if kind == "others":
        return f"{start} {own} than {'on' if unit == 'day' else 'in'} other {unit}s"
    return f"{start} {own} than {start} {period_name(finding.names['since'], periods)}"


def _why(reasons: list[Reason]) -> str:
    main = [reason for reason in reasons if (reason.share or 0) > 0]
    if not main:
        return "No single subject accounts for it."
    parts: list[str] = []
    for is_rarer in dict.fromkeys(reason.is_rarer for reason in main):
        listed = [
            f"{_quoted(reason)} ({share_of(reason)}{' of the difference' * (reason is main[0])})"
            for reason in main
            if reason.is_rarer == is_rarer
        ]
        parts.append(f"{'fewer' if is_rarer else 'more'} posts with {_joined(listed)}")
    contrary = [reason for reason in reasons if (reason.share or 0) < 0 and not reason.is_rarer]
    despite = f", despite {_listed(contrary)}" if contrary else ""
    return (
        f"Behind it: {', and '.join(parts).replace('more posts with a flood', 'a flood')}{despite}."
    )


def _quoted(reason: Reason) -> str:
    return f"{'a flood of copies of ' * reason.is_flood}“{reason.phrase}”"


def _listed(reasons: list[Reason]) -> str:
    ordered = sorted(reasons, key=lambda reason: -reason.rates[0])
    return _joined([_quoted(reason) for reason in ordered])


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _trust(shares: Shares, found: findings.Findings, forecast: bool) -> str:
    analysis = shares.analysis
    labels = len(analysis.labels.labelled) if analysis.labels else 0
    line = "These are a model's estimates, " + (
        f"together with {labels:,} labels." if labels else "which no labels have checked yet."
    )
    if found.comparisons > 1:
        line += f" Findings allow for chance in {found.comparisons:,} comparisons."
    if flagged := int(shares.flagged.sum()):
        who = (
            "The posts are"
            if len(shares.grouping.names) == 1
            else f"Posts in {flagged:,} of the groups are"
        )
        line += f" {who} unlike the model's training data."
    advice = "`sqdl audit` draws posts to label, and --report says what labels would buy."
    return f"{line} {trust.forecast(shares) if forecast else advice}"
