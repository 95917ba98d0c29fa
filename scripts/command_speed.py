"""Each of the analyst's commands with `general`: as a process, and in a running Python."""

import tempfile
from functools import partial
from pathlib import Path

from common import SQDL, audited, generated_posts, header, process, row, timed

import sqdl

model, SIZES = sqdl.load("general"), [1_000, 400_000]
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    file, sheet = folder / "posts.csv", folder / "sheet.csv"
    jobs = [
        ("quantify", {}),
        ("quantify", {"labels": sheet}),
        ("quantify", {"topic": "delays=late,delay*"}),
        ("quantify", {"every": "1d", "report": folder / "report.html"}),
        ("contrast", {}),
        ("contrast", {"every": "1d", "against": "previous"}),
        ("audit", {"output": folder / "drawn.csv"}),
        ("predict", {"output": folder / "predicted.csv"}),
        ("evaluate", {}),
    ]
    cells = [[] for _ in jobs]
    for size in SIZES:
        posts = generated_posts(size, seed=2).rename({"brand": "group"})
        posts.write_csv(file)
        audited(model, posts).write_csv(sheet)
        for (command, options), own in zip(jobs, cells, strict=True):
            options = options if command == "predict" else {"by": "group"} | options
            flags = [f"--{flag}={value}" for flag, value in options.items()]
            own.append(process(*SQDL, command, "general", file, *flags)[0])
            own.append(timed(partial(getattr(model, command), posts, **options))[1])

header("command", *(f"{size:,}: {way} (s)" for size in SIZES for way in ("shell", "Python")))
for (command, options), own in zip(jobs, cells, strict=True):
    row(" --".join([command, *options]), *own)
