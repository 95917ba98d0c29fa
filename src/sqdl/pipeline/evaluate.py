"""Score a pipeline on labelled posts, for a training run and `sqdl evaluate` alike."""

import polars as pl
import torch

from sqdl.evaluation.results import BASELINE, Results
from sqdl.evaluation.scoring import Evaluation, Outcome
from sqdl.pipeline.pipeline import Pipeline
from sqdl.text.posts import Posts
from sqdl.uncertainty.cells import Cells, Scored


def evaluate(
    scored: dict[str, tuple[Pipeline, Scored]], truth: Posts, evaluation: Evaluation, seed: int
) -> Results:
    """`scored` has each quantifier's pipeline, the main one first, and its scores of `truth`."""
    main, main_scores = next(iter(scored.values()))
    labels, classes = torch.from_numpy(truth.labels), len(main.classes)
    outcomes: dict[str, dict[str, Outcome]] = {name: {} for name in [*scored, BASELINE]}
    for protocol, samples in evaluation.draw(labels, truth.groups, seed).items():
        true = samples.shares(labels, classes)
        for name, (pipeline, scores) in scored.items():
            posterior = pipeline.quantify(Cells(scores, samples))
            columns = map(
                torch.from_numpy, (*posterior.estimate(evaluation.level), posterior.flagged)
            )
            outcomes[name][protocol] = Outcome(samples.sizes, true, *columns)
        guess = true.new_tensor(main.training_shares or [1 / classes] * classes)
        outcomes[BASELINE][protocol] = Outcome(samples.sizes, true, guess.expand_as(true))
    groups = truth.table.get_column("group", default=pl.Series(dtype=pl.String))
    return Results(
        classes=main.classes,
        ordered=main.ordered,
        level=evaluation.level,
        group_names=groups.fill_null("").unique().sort().to_list(),
        labels=truth.labels,
        predicted=main_scores.evidence.probabilities.argmax(1).numpy(),
        outcomes=outcomes,
    )
