"""What the findings, the report and the reasons of contrasts add to the time of `quantify`."""

import sys
import tempfile
from pathlib import Path

from common import SQDL, generated_posts, header, process, row, timed, times

import sqdl

MODEL = sys.argv[1] if len(sys.argv) > 1 else "general"
CUT = ["--by", "brand", "--every", "1d"]
# The command, with a clock around its findings: they cost less than a process's time varies.
FINDINGS = """
import sys, time, sqdl.api, sqdl.cli
def clocked(*arguments, inner=sqdl.api.opening):
    start, found = time.perf_counter(), inner(*arguments)
    open(sys.argv[0], "w").write(str(time.perf_counter() - start))
    return found
sqdl.api.opening, sys.argv = clocked, sys.argv[1:]
sqdl.cli.main()
"""


def with_differences(posts):
    """Half of two brands' positive posts go to another, so that there are findings to explain."""
    moved = posts["brand"].is_in(["brand 0", "brand 1"]) & (posts["label"] == "positive")
    moved &= posts["text"].str.len_bytes() % 2 == 0
    return posts.with_columns(posts["brand"].set(moved, "brand 2")).drop("label")


with tempfile.TemporaryDirectory() as name:
    file, page, clock = (Path(name) / each for each in ("posts.csv", "report.html", "clock"))
    everything = with_differences(generated_posts(1_600_000))

    header("posts", "--by brand (s)", "of that, findings", "and --every 1d", "and --report", "GB")
    for count in (1_000, 400_000, 1_600_000):
        everything[:count].write_csv(file)
        command = ["quantify", MODEL, file]
        plain = process(sys.executable, "-c", FINDINGS, clock, *command, *CUT[:2])[0]
        findings = float(clock.read_text())
        daily = process(*SQDL, *command, *CUT)[0]
        report, memory = process(*SQDL, *command, *CUT, "--report", page)
        shares = f"{findings:.2f} s ({findings / plain:.0%})"
        row(f"{count:,}", plain, shares, daily, f"{report:.1f} s ({times(report / daily)})", memory)

    header("posts", "rows", "quantify (s)", "contrast (s)")
    model = sqdl.load(MODEL)
    for count, every in [(3_000, None), (400_000, "1d"), (400_000, "3h")]:
        posts, repeats = everything[:count], 3 if count < 10_000 else 1
        seconds = timed(lambda: model.quantify(posts, "brand", every), repeats)[1]  # noqa: B023
        table, longer = timed(lambda: model.contrast(posts, "brand", every), repeats)  # noqa: B023
        row(f"{count:,}", f"{len(table):,}", seconds, longer)
