import re
from datetime import datetime

import polars as pl

from sqdl.analysis.shares import clear_changes, clear_differences
from sqdl.reports import tables, terminal

HOSTILE = "<script>x</script> $\\frac$ [bold] \x1b[2J"


def test_users_text_stays_text_and_the_page_needs_no_network(model, tmp_path, capsys):
    posts = pl.DataFrame(
        {
            "text": [f"I love it {HOSTILE}", "رائع"],
            "brand": [HOSTILE, ""],
            "time": ["2026-01-01", "2026-01-03"],
        }
    )
    shares = model.quantify(posts, by="brand", every="1d", report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert '<li dir="auto">رائع</li>' in page
    assert not re.search(r'(src|href)="(?!#)', page)
    terminal.show(tables.shares_table(shares, "Shares", 10))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[bold]" in printed
    assert tables.EMPTY_GROUP in printed


def intervals(bounds):
    low, high = zip(*bounds, strict=True)
    table = pl.DataFrame({"class": "positive", "low": low, "high": high})
    return table.with_columns(share=(pl.col("low") + pl.col("high")) / 2)


def test_only_intervals_that_do_not_overlap_differ():
    found = clear_differences(intervals([(0.1, 0.3), (0.3, 0.5), (0.6, 0.9)]))
    assert found.select("higher_than", "lower_than").rows() == [(0, 1), (0, 1), (2, 0)]


def test_a_slow_drift_counts_as_a_change():
    days = [datetime(2026, 1, day) for day in (1, 2, 3)]
    table = intervals([(0.1, 0.3), (0.25, 0.45), (0.4, 0.6)]).with_columns(period=pl.Series(days))
    assert clear_changes(table, ["class"]).select("period_before", "period").rows() == [
        (days[0], days[2])
    ]
    assert clear_changes(table[:2], ["class"]).is_empty()
