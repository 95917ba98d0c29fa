import html
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest

import sqdl

CHROMIUM = shutil.which("chromium")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
FLAGS += "--disable-component-update --disable-sync --dump-dom"
# Frames, because a window cannot be as narrow as a phone.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, width}) => {
    page.querySelectorAll("details").forEach(each => each.open = true);
    const boxes = [...page.body.querySelectorAll("*")].map(each => each.getBoundingClientRect());
    return {
      outside: boxes.filter(box => box.left < 0 || box.right > width).length,
      charts: [...page.querySelectorAll(".trend svg")]
        .map(each => each.clientWidth).filter(Boolean),
      text: page.body.innerText,
    };
  }))</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_nothing_is_cut_off_on_a_phone_or_a_desktop(chatter, plant, tmp_path):
    posts = chatter(600, brands=["W" * 90, "Borealis", "شركة الطيران"])
    posts = plant(posts, pl.col("brand") == "Borealis", "fish &amp; chips " + "x" * 300, 0.8)
    sqdl.load("column:tool").quantify(posts, by="brand", every="1d", report=tmp_path / "r.html")
    report = html.escape((tmp_path / "r.html").read_text())
    frames = [f'<iframe width="{width}" srcdoc="{report}"></iframe>' for width in (360, 1200)]
    (tmp_path / "both.html").write_text(f'<meta charset="utf-8">{"".join(frames)}{MEASURE}')
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, (tmp_path / "both.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    phone, desktop = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown)[1]))
    for page in (phone, desktop):
        assert page["outside"] == 0
        assert len(page["charts"]) == 4
        assert min(page["charts"]) > 200
        assert "fish & chips" in page["text"]
        assert "&amp;" not in page["text"]
