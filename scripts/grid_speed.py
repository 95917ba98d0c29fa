"""Paper 1's 75-cell Sanders grid as one sweep, beside 75 separate runs without the cache.

Only the 15 separate runs of three feature sets are timed, and their time is multiplied by five.
"""

import sys
import tempfile
from itertools import product

from common import SQDL, header, process, row, times

SETS = ["T", "SC", "SPC"]
MODELS = ["nb", "dt", "svm", "adaboost", "rf"]

with tempfile.TemporaryDirectory() as folder:
    kept = sys.argv[1] if len(sys.argv) > 1 else f"{folder}/sweep"
    sweep = process(
        *SQDL, "train", "experiment=paper1_grid", f"hydra.sweep.dir={kept}", SQDL_CACHE_DIR=folder
    )[0]
    cell = [*SQDL, "train", "data=sanders", "features=handcrafted", "quantifier=cc", "cache=false"]
    separate = 5 * sum(
        process(
            *cell,
            f"features.sets={sets}",
            f"model={model}",
            f"hydra.run.dir={folder}/{sets}{model}",
        )[0]
        for sets, model in product(SETS, MODELS)
    )
header("sweep, from an empty cache (s)", "separate runs, from 15 (s)", "ratio")
row(sweep, separate, times(separate / sweep))
