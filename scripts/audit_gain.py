"""What labels buy: python scripts/audit_gain.py MODEL FILE... (columns group, label and text).

Every figure is a mean over groups and classes, then over three draws, then over the files.
"""

import sys
from collections import defaultdict

import numpy as np
import polars as pl
from common import audited, errors, header, row
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import sqdl

PER_GROUP, SEEDS = 10, range(3)


def rivals(posts, seed):
    """Each group's shares from ten random labels: alone, and with the model's help by PPI++."""
    tables = defaultdict(list)
    for (group,), own in posts.sample(fraction=1, shuffle=True, seed=seed).group_by("group"):
        for name in model.classes:
            truth, guess = (
                (own["label"] == name).cast(float).to_numpy(),
                own[f"p_{name}"].to_numpy(),
            )
            given = (truth[:PER_GROUP], guess[:PER_GROUP], guess[PER_GROUP:])
            low, high = (bound.item() for bound in ppi_mean_ci(*given, alpha=0.1))
            found = {
                "the labels alone": (given[0].mean(), np.nan, np.nan),
                "PPI++": (ppi_mean_pointestimate(*given).item(), low, high),
            }
            for method, values in found.items():
                tables[method].append((group, name, *np.clip(values, 0, 1)))
    columns = ["group", "class", "share", "low", "high"]
    return {name: pl.DataFrame(rows, columns, orient="row") for name, rows in tables.items()}


def sheets(posts, seed):
    total = posts["group"].n_unique() * PER_GROUP
    drawn = audited(model, posts, total=100, seed=seed)
    compliments = posts.filter(label="positive").sample(fraction=1, shuffle=True, seed=seed)
    one_group = drawn.with_columns(label=pl.when(group=drawn["group"][0]).then("label"))
    return {
        "sqdl, 10 a group": audited(model, posts, per_group=PER_GROUP, seed=seed),
        "sqdl, a third as many in all": audited(model, posts, total=total // 3, seed=seed),
        "sqdl, 100 in all": drawn,
        "sqdl, only one group filled in": one_group,
        "sqdl, only compliments filled in": drawn.with_columns(
            pl.when(label="positive").then("label")
        ),
        "sqdl, 80 picked compliments": compliments.head(80).select("text", "label"),
    }


model, vader, found = sqdl.load(sys.argv[1]), SentimentIntensityAnalyzer(), defaultdict(list)
for file in sys.argv[2:]:
    posts = pl.read_csv(file, infer_schema=False)
    predicted = model.predict(posts.select("text"))
    posts = posts[predicted["row"]].hstack(predicted.select("^p_.*$"))
    scores = pl.Series(vader.polarity_scores(text)["compound"] for text in posts["text"])
    counted = sqdl.load("column:vader").quantify(posts.with_columns(vader=scores), by="group")
    found["counting VADER's verdicts"].append(errors(counted, posts))
    found["sqdl, no labels"].append(errors(model.quantify(posts, by="group"), posts))
    for seed in SEEDS:
        for name, shares in rivals(posts, seed).items():
            found[f"{name}, 10 a group"].append(errors(shares, posts))
        for name, sheet in sheets(posts, seed).items():
            found[name].append(errors(model.quantify(posts, by="group", labels=sheet), posts))

header("method", "AE", "coverage", "width")
for name, scores in found.items():
    row(name, *np.mean(scores, axis=0).tolist())
