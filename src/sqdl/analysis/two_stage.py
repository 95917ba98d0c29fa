"""A slow model's shares, from its answers on a sample and a fast pilot's on all posts."""

import numpy as np
import torch

from sqdl.analysis.evidence import own_cells
from sqdl.analysis.grouping import Partition
from sqdl.analysis.predict import class_probabilities
from sqdl.analysis.scoring import ScoredPosts
from sqdl.analysis.workers import map_chunks
from sqdl.pipeline.pipeline import Pipeline
from sqdl.quantifiers.base import Classified, Evidence, Quantifier, normalised
from sqdl.quantifiers.recalibration import centred_logs
from sqdl.uncertainty import planning
from sqdl.uncertainty.strata import by_score

MAX_ENCODED = 7_000  # in all, however many groups there are
_IMPUTATIONS = 16
_NEIGHBOURS = 100  # in the pilot's order, whose residuals a post may borrow
_BLOCK = 50_000
_LEAST_SPREAD = 0.003  # between groups, though a sample may show none
_COUNTING_RESPONSE = 3.0  # an offset's variance moves a count so much more than a mean


def rescore(table: ScoredPosts, pipeline: Pipeline, scheduler: str | None) -> str | None:
    """Replace the pilot's scores in `table` with those of `pipeline`. Says so if it sampled."""
    partition = Partition(table, table.keys)
    pilot = table.scored.evidence.probabilities
    drawn, source = _draw(partition)
    chunks = table.texts[drawn].to_frame().iter_slices(MAX_ENCODED)
    found = torch.cat(
        [part for _, part in map_chunks(class_probabilities, pipeline, chunks, scheduler)]
    )
    exact = pipeline.quantifier.evidence(_classified(found))
    known = source >= 0
    parts, doubts = [exact.probabilities[source], exact.described[source]], np.zeros(len(source))
    if not known.all():
        cells, cell = own_cells(partition), partition.cell_of_post
        factors = [level[cell] for level in [*cells.columns, cells.periods] if level is not None]
        factors += [cell] * (len(factors) > 1)
        lengths = np.log1p(table.scored.lengths)
        inputs = np.column_stack([centred_logs(pilot).float(), pilot, lengths])
        guessed, doubts = impute(pipeline.quantifier, inputs, pilot.numpy(), factors, drawn, exact)
        is_known = torch.from_numpy(known)[:, None]
        parts = [own.where(is_known, guess) for own, guess in zip(parts, guessed, strict=True)]
    table.scored = table.scored._replace(
        evidence=Evidence(parts[0], table.scored.evidence.sketch, parts[1]),
        imputation_sd=(np.sqrt(_COUNTING_RESPONSE * doubts) * ~known).astype("f2"),
    )
    if known.all():
        return None
    return (
        f"The encoder read a random {len(drawn):,} posts, which correct a fast model on the rest. "
        "The intervals allow for that. --encode-all reads every post."
    )


def impute(
    quantifier: Quantifier,
    inputs: np.ndarray,
    pilot: np.ndarray,
    factors: list[np.ndarray],
    drawn: np.ndarray,
    exact: Evidence,
) -> tuple[list[torch.Tensor], np.ndarray]:
    """Each post's expected probabilities and description, and the variance of its offset.

    The slow model's log-odds are a linear function of `inputs`, plus an offset for each of the
    post's groups, plus a residual like those of the drawn posts that the pilot scores alike.
    """
    logs, rng = centred_logs(exact.probabilities).numpy(), np.random.default_rng(0)
    weights = np.linalg.lstsq(inputs[drawn].astype(float), logs, rcond=1e-5)[0]
    expected, doubts = inputs @ weights.astype(inputs.dtype), np.zeros(len(inputs))
    for level in factors:
        offsets, variances = _offsets(logs - expected[drawn], level, drawn, _LEAST_SPREAD)
        expected += offsets
        doubts += variances
    place = by_score(pilot)
    order = np.argsort(place[drawn])
    residuals = (logs - expected[drawn])[order].astype(np.float32)
    first = np.searchsorted(place[drawn][order], place) - _NEIGHBOURS // 2
    first, blocks = first.clip(0, max(len(drawn) - _NEIGHBOURS, 0)), []
    for start in range(0, len(inputs), _BLOCK):
        rows = slice(start, start + _BLOCK)
        lent = first[rows] + rng.integers(
            min(_NEIGHBOURS, len(drawn)), size=(_IMPUTATIONS, len(first[rows]))
        )
        possible = torch.from_numpy(expected[rows] + residuals[lent]).float().softmax(2)
        described = quantifier.describe(_classified(possible.flatten(0, 1)))
        blocks.append((possible.mean(0), described.unflatten(0, lent.shape).mean(0)))
    parts = [torch.cat(column) for column in zip(*blocks, strict=True)]
    # What that model of the log-odds missed in a group shows as a difference on its drawn posts.
    for part, own in zip(parts, (exact.probabilities, exact.described), strict=True):
        for level in factors:
            part += torch.from_numpy(_offsets((own - part[drawn]).numpy(), level, drawn, 1e-9)[0])
    return [normalised(parts[0].clamp(min=1e-4)), parts[1]], doubts


def _draw(partition: Partition) -> tuple[np.ndarray, np.ndarray]:
    """About as many from each cell. Also, for each post, which of them is it or its copy, or -1."""
    scored, cell = partition.table.scored, partition.cell_of_post
    if len(cell) <= MAX_ENCODED:
        return np.arange(len(cell)), np.arange(len(cell))
    posts = partition.table.posts
    weights = posts["weight"].to_numpy() + 1e-9 if "weight" in posts.columns else np.ones(len(cell))
    _, first, text = np.unique(scored.texts, return_index=True, return_inverse=True)
    order = np.argsort(by_score(scored.evidence.probabilities.numpy(), cell)[first])
    sizes, everywhere = (
        np.bincount(text, weights / np.bincount(cell, weights)[cell])[order],
        0 * order,
    )
    chances = planning.chances(sizes, everywhere, MAX_ENCODED)
    drawn = order[planning.systematic(chances, everywhere, np.random.default_rng(0))]
    source = np.full(len(first), -1)
    source[drawn] = np.arange(len(drawn))
    return first[drawn], source[text]


def _offsets(
    residuals: np.ndarray, level: np.ndarray, drawn: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each post, its level's mean residual, shrunk as far as it is chance, and its variance."""
    own, count = level[drawn], level.max() + 1
    sizes = np.bincount(own, minlength=count)
    sums = np.stack([np.bincount(own, column, count) for column in residuals.T], axis=1)
    # Two posts of one level share its offset, and nothing else.
    products = (np.square(sums).sum() - np.square(residuals).sum()) / residuals.shape[1]
    between = max(products / max((sizes * (sizes - 1)).sum(), 1), least)
    within = max(residuals.var() - between, 1e-6)
    variances = 1 / (1 / between + sizes / within)
    return (sums * (variances / within)[:, None]).astype(np.float32)[level], variances[level]


def _classified(probabilities: torch.Tensor) -> Classified:
    """The ready models' quantifiers need nothing else."""
    return Classified(probabilities, probabilities[:, :0], lambda: None)
