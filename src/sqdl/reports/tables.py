"""Tables of text, shared by the terminal and the HTML reports."""

from dataclasses import dataclass, field
from math import isnan
from typing import Any

import polars as pl

from sqdl.evaluation.results import Results
from sqdl.reports.export import times_as_text

EMPTY_GROUP = "(empty)"
MINOR = "(explains little)"  # how a reason ends that accounts for next to nothing
FLAG = "!"
FLAG_MEANING = (
    f"{FLAG} Unlike the training data: trust these less, and label a few with `sqdl audit`."
)
STAR_MEANING = "* More than chance or the model's error could explain."
NO_STAR = "No difference is more than chance or the model's error could explain."
_PROTOCOLS = {"natural": "whole test set", "app": "shifted shares", "group": "per group"}


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # leading columns that are names rather than numbers
    notes: list[str] = field(default_factory=list)


def percent(share: float) -> str:
    return f"{share:.0%}"


def points(share: float) -> str:
    return f"{round(100 * share):+d}".replace("+0", "0")


def with_interval(row: dict[str, Any]) -> str:
    """A share in percent; net sentiment or a difference in points."""
    value = row.get("share", row.get("difference"))
    if value is None or isnan(value):
        return "none"
    if "share" in row and row["class"] != "net":
        return f"{percent(value)} ({100 * row['low']:.0f}-{100 * row['high']:.0f})"
    return f"{points(value)} ({points(row['low'])} to {points(row['high'])})"


def starred(difference: dict[str, Any], is_real: bool) -> str:
    return f"* {with_interval(difference)}" if is_real else with_interval(difference)


def contrasts_table(contrasts: pl.DataFrame, title: str, limit: int) -> Table:
    keys = contrasts.columns[: contrasts.columns.index("against")]
    classes = contrasts["class"].unique(maintain_order=True).to_list()
    shown = times_as_text(contrasts).head(limit * len(classes))
    rows, reasons, phrases = [], [], []
    for group in shown.iter_slices(len(classes)):
        parts = group.rows(named=True)
        names = _names(parts[0], keys)
        rows.append([*names, *(starred(part, part["beyond_chance"]) for part in parts)])
        main = max(
            parts, key=lambda p: (p["beyond_chance"], p["class"] == "net", p["difference"] or 0)
        )
        name = ", ".join(names if main["class"] == "net" else [*names, main["class"]])
        if main["beyond_chance"]:
            reasons.append(f"  {name or 'All posts'}: {_causes(main['reasons'])}")
        elif main["reasons"]:
            phrases.append(f"  {name or 'All posts'}: {main['reasons']}")
    notes = [STAR_MEANING if reasons else NO_STAR, *_notes(shown, contrasts, len(classes))]
    if reasons:
        notes += ["\nPhrases behind the differences:", *reasons]
    if phrases:
        notes += [
            "\nWhere no difference stands, these phrases still set the posts apart:",
            *phrases,
        ]
    header = [*(key.removeprefix("by:") for key in keys), *classes]
    return Table(title, header, rows, len(keys), notes)


def _causes(reasons: str) -> str:
    telling = [each for each in reasons.split("; ") if each and not each.endswith(MINOR)]
    if all(each.startswith("despite ") for each in telling):
        return "no single subject accounts for it"
    return "; ".join(telling)


def _names(row: dict[str, Any], keys: list[str]) -> list[str]:
    names = {key: row[key] or EMPTY_GROUP for key in keys}
    if row.get("partial"):
        names["period"] += " (partial)"
    return [*names.values()]


def _notes(shown: pl.DataFrame, whole: pl.DataFrame, classes: int) -> list[str]:
    notes = []
    if "partial" in shown.columns and shown["partial"].any():
        which = "a period in this comparison" if "against" in shown.columns else "this period"
        notes.append(f"(partial) The posts cover only some of {which}.")
    if len(shown) < len(whole):
        notes.append(f"The first {len(shown) // classes:,} of {len(whole) // classes:,} rows.")
    return notes


def shares_table(shares: pl.DataFrame, title: str, limit: int) -> Table:
    """From one row per group and class to one per group, with the truth where it is known."""
    keys = shares.columns[: shares.columns.index("class")]
    classes = shares["class"].unique(maintain_order=True).to_list()
    shown = times_as_text(shares).head(limit * len(classes))
    rows = []
    for group in shown.iter_slices(len(classes)):
        first = group.row(0, named=True)
        cells = [
            (f"{percent(row['true'])} / " if "true" in row else "") + with_interval(row)
            for row in group.iter_rows(named=True)
        ]
        posts = f"{FLAG} {first['n']:,}" if first["flagged"] else f"{first['n']:,}"
        rows.append([*_names(first, keys), posts, *cells])
    notes = [FLAG_MEANING] if shown["flagged"].any() else []
    notes += _notes(shown, shares, len(classes))
    return Table(
        title,
        [*(key.removeprefix("by:") for key in keys), "posts", *classes],
        rows,
        len(keys),
        notes,
    )


def test_shares_table(results: Results, limit: int) -> Table:
    title = f"Test shares: true / estimated ({percent(results.level)} interval)"
    # Above the groups stands their sum, which a quantifier's answer for all posts need not be.
    whole, protocol = "natural" if results.total is None else "total", pl.col("protocol")
    shares = results.shares().filter(protocol.is_in([whole, "group"]))
    shares = shares.with_columns(
        group=pl.when(protocol == whole).then(pl.lit("(all posts)")).otherwise("group")
    )
    return shares_table(shares.drop("protocol"), title, limit)


def errors_table(results: Results) -> Table:
    measures = list(results.own["natural"].scores(results.ordered))
    rows = []
    for protocol in results.own:
        for index, (name, outcomes) in enumerate(results.outcomes.items()):
            scores = outcomes[protocol].scores(results.ordered)
            cells = [f"{scores[measure]:.3f}" if measure in scores else "" for measure in measures]
            rows.append(["" if index else protocol, name.replace("training_", "training "), *cells])
    header = [name.upper() if len(name) <= 3 else name for name in measures]
    classifier = results.classification
    notes = [
        "; ".join(f"{protocol}: {_PROTOCOLS[protocol]}" for protocol in results.own) + ".",
        "Classifier: accuracy {accuracy:.3f}, macro precision {precision:.3f}, "
        "recall {recall:.3f}, F1 {f1:.3f}.".format(**classifier),
    ]
    return Table("Test errors", ["protocol", "quantifier", *header], rows, 2, notes)


def ranking_table(ranking: pl.DataFrame, limit: int) -> Table:
    rows = [
        [f"{rank}", name, f"{score:.4g}"]
        for rank, name, score, _ in ranking.head(limit).iter_rows()
    ]
    note = f"{ranking['kept'].sum():,} of {len(ranking):,} features kept; ranking.csv has all."
    return Table(
        "Best features on the training posts", ["rank", "feature", "score"], rows, 2, [note]
    )
