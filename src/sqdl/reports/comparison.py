"""Rankings of runs as terminal, CSV, Markdown, LaTeX and HTML."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from sqdl.evaluation.comparison import Ranking
from sqdl.files import write_text
from sqdl.reports.export import write_table
from sqdl.reports.tables import Table

SUFFIXES = [".csv", ".md", ".tex", ".html"]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": "$<$",
    ">": "$>$",
}


def shown_metrics(ranking: Ranking, extra: list[str]) -> list[str]:
    chosen = [ranking.ranked_by, ranking.tested_on, *(extra or ["test/f1"])]
    return list(dict.fromkeys(chosen))


def ranking_table(ranking: Ranking, extra: list[str]) -> Table:
    def cell(values: np.ndarray) -> str:
        if np.isnan(values).any():
            return ""
        return f"{values.mean():.3f}" + (f" ± {values.std(ddof=1):.3f}" if len(values) > 1 else "")

    metrics = shown_metrics(ranking, extra)
    rows = [
        [
            f"{place}",
            setup.name,
            f"{len(setup.folders)}",
            *(cell(setup.values(metric)) for metric in metrics),
            "" if setup.p_value is None else f"{setup.p_value:.2g}",
        ]
        for place, setup in enumerate(ranking.setups, start=1)
    ]
    notes = [
        "Mean ± standard deviation over seeds. "
        f"p: paired t-test of {ranking.tested_on} against the first row, "
        f"over {ranking.paired_over}.",
        f"First row: {next(iter(ranking.setups[0].folders.values()))}",
    ]
    title = f"data={ranking.data}, ranked by {ranking.ranked_by}"
    return Table(title, ["", "run", "seeds", *metrics, "p"], rows, 2, notes)


def write_comparison(rankings: list[Ranking], extra: list[str], path: Path) -> None:
    tables = [ranking_table(ranking, extra) for ranking in rankings]
    match path.suffix.lower():
        case ".csv":
            write_table(_numbers(rankings), path)
        case ".md":
            write_text(path, "\n".join(map(_markdown, tables)))
        case ".tex":
            write_text(path, "\n".join(map(_latex, tables)))
        case _:
            write_text(path, _html(rankings, tables))


def _numbers(rankings: list[Ranking]) -> pl.DataFrame:
    rows = []
    for number, ranking in enumerate(rankings, start=1):
        for place, setup in enumerate(ranking.setups, start=1):
            row = {"table": number, "data": ranking.data, "rank": place, "run": setup.name}
            row |= {"seeds": len(setup.folders), "p": setup.p_value}
            for metric in setup.metrics[0]:
                values = setup.values(metric)
                row |= {
                    metric: values.mean(),
                    f"{metric} sd": values.std(ddof=1) if len(values) > 1 else None,
                }
            rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def _markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([|<*\[`\\])", r"\\\1", cell) for cell in cells) + " |"

    rule = ["---" if index < table.labels else "---:" for index in range(len(table.header))]
    grid = map(line, [table.header, rule, *table.rows])
    return "\n".join([f"**{table.title}**", "", *grid, "", table.notes[0], ""])


def _latex(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(
            r"[\\~^±<>&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text
        )

    header, *rows = (
        " & ".join(map(escape, cells)) + r" \\" for cells in [table.header, *table.rows]
    )
    alignment = "l" * table.labels + "r" * (len(table.header) - table.labels)
    caption = escape(f"{table.title}. {table.notes[0]}")
    opening = [r"\begin{table}", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{alignment}}}"]
    return "\n".join([*opening, header, r"\hline", *rows, r"\end{tabular}", r"\end{table}", ""])


def _html(rankings: list[Ranking], tables: list[Table]) -> str:
    from sqdl.reports import plots  # a sweep's summary does without matplotlib
    from sqdl.reports.page import Section, render

    sections = []
    for ranking, table in zip(rankings, tables, strict=True):
        names = [
            f"{place}. {re.sub(r'[^ ]*=', '', s.name)}" for place, s in enumerate(ranking.setups, 1)
        ]
        figures = []
        for metric in table.header[3:-1]:
            values = [setup.values(metric) for setup in ranking.setups]
            spread = [each.std(ddof=1) if len(each) > 1 else np.nan for each in values]
            figures.append(
                (metric, plots.bars(names, [each.mean() for each in values], metric, spread))
            )
        sections.append(Section(f"data={ranking.data}", figures=figures, tables=[table]))
    return render("Comparison of runs", ["Each section has its own test data."], sections)
