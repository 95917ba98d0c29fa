"""Plant changes of mix, mood and volume among real posts, and count how often they are told right.

Usage: python scripts/findings_accuracy.py [TRIALS]
"""

import logging
import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from common import distinct_airline_posts, header, row

import sqdl

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 50
START, DAYS = datetime(2026, 3, 1), 14
CLASSES = ["negative", "neutral", "positive"]
logging.disable(logging.WARNING)
model = sqdl.load("general")
tweets = distinct_airline_posts()
OF_CLASS = [tweets.filter(label=name) for name in CLASSES]


def simulated(seed, cells):
    """Draw posts for each (brand, day, count, net sentiment). No text comes twice."""
    rng, parts = np.random.default_rng(seed), []
    for brand, day, count, net in cells:
        classes = rng.choice(3, count, p=[0.375 - net / 2, 0.25, 0.375 + net / 2])
        parts.append(pl.DataFrame({"brand": brand, "time": START + timedelta(day), "at": classes}))
    wanted = pl.concat(parts).partition_by("at", as_dict=True)
    return pl.concat(
        posts.hstack(OF_CLASS[at].sample(len(posts), seed=seed, shuffle=True))
        for (at,), posts in wanted.items()
    )


def found(posts, is_labelled, by="brand"):
    labels = posts.select("text", "label") if is_labelled else None
    return model.findings(posts.drop("label"), by=by, every="1d", labels=labels)


def on_mood(table):
    return table.filter(pl.col("kind").is_in(["period", "change"]))


def mix(seed, is_labelled):
    cells = [("good", day, 100, 0.3) for day in range(DAYS)]
    cells += [("bad", day, 40 if day < 6 else 200, -0.5) for day in range(DAYS)]
    table = found(simulated(seed, cells), is_labelled)
    return {"told as mix": "mix" in table["kind"], "told as mood": len(on_mood(table)) > 0}


def step(seed, is_labelled, brands=("a",)):
    nets = [0.0 if day < 10 else -0.3 for day in range(DAYS)]
    cells = [
        (name, day, 200 // len(brands), net) for day, net in enumerate(nets) for name in brands
    ]
    told = on_mood(found(simulated(seed, cells), is_labelled))
    days = told.filter(kind="change")["period"].dt.day()
    return {"right day": 11 in days, "told once": len(told) == 1}


def step_in_two_brands(seed, is_labelled):
    return step(seed, is_labelled, ("a", "b"))


def volume(seed, is_labelled):
    cells = [("steady", day, 100, 0) for day in range(8)]
    cells += [("new", day, 1 if day < 5 else 988, 0) for day in range(8)]
    table = found(simulated(seed, cells), is_labelled).filter(kind="volume", brand="new")
    return {"told, with its day": table["period"].dt.day().to_list() == [6]}


def arbitrary_waves(seed, is_labelled):
    posts = simulated(seed, [("first", 0, 60, 0), ("second", 0, 60, 0)])
    labels = posts.select("text", "label") if is_labelled else None
    table = model.contrast(posts.drop("label"), by="brand", labels=labels)
    return {"a star": table["beyond_chance"].any(), "a reason": (table["reasons"] != "").any()}


header("case", "outcome", "no labels", "all labelled")
for case in (mix, step, step_in_two_brands, volume, arbitrary_waves):
    counts = [
        pl.DataFrame([case(seed, is_labelled) for seed in range(TRIALS)]).sum()
        for is_labelled in (False, True)
    ]
    for outcome in counts[0].columns:
        cells = (f"{each[outcome].item()} of {TRIALS}" for each in counts)
        row(case.__name__.replace("_", " "), outcome, *cells)
