"""The Lightning data module: splits, features and batches."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from sqdl.data.corpus import Corpus
from sqdl.data.splits import Split
from sqdl.errors import SqdlError
from sqdl.features.base import Inputs, Matrix
from sqdl.features.batches import Batch, collate, prediction_batches, training_batches
from sqdl.features.prepare import Prepared
from sqdl.models.network import Network
from sqdl.quantifiers.base import Heldout
from sqdl.quantifiers.sketches import Sketcher
from sqdl.quantifiers.validation import validation_splits
from sqdl.text.posts import Posts
from sqdl.training.settings import Experiment


class Step(NamedTuple):
    rows: Tensor
    inputs: Batch
    labels: Tensor
    weights: Tensor


class PostData(LightningDataModule):
    """A network trains beside one validation split. An estimator trains on all posts, and its
    validation posts are those of its folds, unless the corpus has its own."""

    def __init__(self, experiment: Experiment, corpus: Corpus):
        super().__init__()
        self.experiment, self.corpus = experiment, corpus
        model, seed = experiment.model, experiment.seed
        posts = Posts(corpus.train)
        self.splits = _splits(experiment, posts)
        self.held_rows = np.concatenate([split.held for split in self.splits])

        self.network = model if isinstance(model, Network) else None
        self.refits_on_all = experiment.uses_folds and "validation" not in corpus.train.columns
        self.train = posts if self.refits_on_all else posts.take(self.splits[0].fit)
        self.held = posts.take(self.held_rows)
        self.prepared = Prepared(
            experiment.features, model.takes, self.train, seed, experiment.cache
        )
        self.held_inputs: Inputs = (
            None if self.refits_on_all else self.prepared.transform(self.held)
        )

        self.sketcher = Sketcher().fit(self.train.tokens)
        # A held-out post's own words must be as unknown as a new post's would be.
        sketches = [
            Sketcher().fit(posts.tokens.take(split.fit)).sketch(posts.tokens.take(split.held))
            for split in self.splits
        ]
        self._sketch, self._keywords = torch.cat(sketches), self.sketcher.keywords(self.held.tokens)
        self._vectors = cache(self._held_vectors)

    def fold(self, split: Split) -> tuple[Inputs, Posts, Inputs, Posts]:
        """Inputs and posts to fit on, and those held out."""
        if not self.refits_on_all:
            return self.prepared.inputs, self.train, self.held_inputs, self.held
        fit, held = self.prepared.fold(split)
        return fit, self.train.take(split.fit), held, self.train.take(split.held)

    def heldout(self, probabilities: Tensor) -> Heldout:
        posts = self.held
        return Heldout(
            probabilities=probabilities,
            sketch=self._sketch.to(probabilities.device),
            vectors=self._vectors,
            labels=torch.from_numpy(posts.labels).to(probabilities.device),
            groups=posts.groups,
            families=posts.table["family"].to_numpy(),
            keywords=self._keywords,
            training_shares=torch.from_numpy(self.corpus.training_shares),
            seed=self.experiment.seed,
            lengths=posts.tokens.lengths,
            groups_are_corpora="corpus" in posts.table.columns,
        )

    def train_dataloader(self) -> "Steps":
        if self.network is None:
            return Steps(None, self.train, [np.arange(0)])
        assert self.trainer is not None
        trainer, inputs = self.trainer, self.prepared.inputs
        # Seeded by the epoch, so that a resumed run goes on exactly as an unbroken one.
        rng = np.random.default_rng([self.experiment.seed, trainer.current_epoch])
        size = min(self.network.batch_size, len(self.train) // trainer.world_size)
        batches = training_batches(inputs, max(size, 1), rng)
        each = len(batches) // trainer.world_size  # all processes must take as many steps
        return Steps(inputs, self.train, batches[trainer.global_rank :: trainer.world_size][:each])

    def val_dataloader(self) -> "Steps":
        if self.network is None:
            return Steps(None, self.held, [np.arange(len(self.held))])
        assert self.trainer is not None
        batches = prediction_batches(self.held_inputs)
        # Lightning's own sampler would repeat posts to even out the processes.
        own = batches[self.trainer.global_rank :: self.trainer.world_size]
        return Steps(self.held_inputs, self.held, own or batches[:1])

    def _held_vectors(self) -> Matrix:
        if self.refits_on_all and self.prepared.features.reads_labels:
            raise SqdlError("A quantifier that reads features must set needs_vectors = True.")
        return self.prepared.features.to_vectors(self.held)


def _splits(experiment: Experiment, posts: Posts) -> list[Split]:
    families = posts.table["family"].to_numpy()
    if "validation" in posts.table.columns:
        return [Split.holding_out(np.flatnonzero(posts.table["validation"]), families)]
    fractions = experiment.heldout_fractions(len(posts))
    splits = validation_splits(posts.labels, families, posts.groups, fractions, experiment.seed)
    if not splits:
        raise SqdlError("There are too few distinct posts to hold any out. Add posts.")
    return splits


class Steps:
    def __init__(self, inputs: Inputs | None, posts: Posts, batches: list[np.ndarray]):
        self._inputs, self._labels, self._batches = inputs, posts.labels, batches
        self._weights = np.ones(len(posts)) if posts.weights is None else posts.weights

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Step]:
        for rows in self._batches:
            inputs = {} if self._inputs is None else collate(self._inputs, rows)
            labels, weights = torch.tensor(self._labels[rows]), torch.tensor(self._weights[rows])
            yield Step(torch.from_numpy(rows), inputs, labels, weights.float())
