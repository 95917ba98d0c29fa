import re

import polars as pl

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
    assert '<p dir="auto">رائع</p>' in page
    assert not re.search(r'(src|href)="(?!#)', page)
    terminal.show(tables.shares_table(shares, "Shares", 10))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[bold]" in printed
    assert tables.EMPTY_GROUP in printed
