"""Lay the runs of a folder out as a paper's table.

python scripts/table.py DIR ROWS COLUMNS METRIC..., as in: outputs/grid features.sets model test/f1
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from sqdl import runs

folder, row_key, column_key, *metrics = sys.argv[1:]
tables = defaultdict(lambda: defaultdict(list))
for run in sorted(runs.finished_runs([Path(folder)]), key=lambda run: run.stat().st_mtime):
    config, scores = runs.Record.read(run).config, runs.read_metrics(run)
    data = "" if "data" in (row_key, column_key) else config["data"]
    tables[data][config[row_key], config[column_key]].append([scores[name] for name in metrics])

for data, cells in tables.items():
    rows, columns = (
        sorted(set(keys), key=lambda key: (len(key) * (row_key == "features.sets"), key))
        for keys in zip(*cells, strict=True)
    )
    print(f"\n| {data or row_key} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in rows:
        means = [
            np.mean(cells[name, column], axis=0) if (name, column) in cells else []
            for column in columns
        ]
        texts = (" ".join(f"{value:.3f}".removeprefix("0") for value in mean) for mean in means)
        print(f"| {name} | {' | '.join(texts)} |")
