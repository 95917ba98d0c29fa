"""The Lightning data module: splits, features and batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from sqdl.data.corpus import Corpus
from sqdl.data.splits import Split
from sqdl.errors import SqdlError
from sqdl.features.base import MANY_GROUPS, Inputs, Matrix, Sequences
from sqdl.features.batches import Batch, collate, prediction_batches, training_batches
from sqdl.features.prepare import Prepared
from sqdl.features.topic_words import hide_topic_words
from sqdl.models.network import Network
from sqdl.quantifiers.base import Heldout
from sqdl.quantifiers.sketches import Sketcher
from sqdl.quantifiers.validation import validation_splits
from sqdl.text.posts import Posts
from sqdl.training.settings import Experiment

T = TypeVar("T")


class Step(NamedTuple):
    fold: int
    rows: Tensor
    inputs: Batch
    labels: Tensor
    weights: Tensor


class PostData(LightningDataModule):
    """With folds, the features are fitted on all posts, and each fold's posts validate the model
    that was fitted without them. Otherwise one split is held out from everything."""

    def __init__(self, experiment: Experiment, corpus: Corpus):
        super().__init__()
        self.experiment, self.corpus = experiment, corpus
        model, seed = experiment.model, experiment.seed
        posts = Posts(corpus.train)
        self.splits = _splits(experiment, posts)
        self.held_rows = np.concatenate([split.held for split in self.splits])

        self.network = model if isinstance(model, Network) else None
        self.refits_on_all = experiment.uses_folds and "validation" not in corpus.train.columns
        self.refits_on_all &= self.network is None or len(self.splits) > 1
        self.train = posts if self.refits_on_all else posts.take(self.splits[0].fit)
        self.held = posts.take(self.held_rows)
        self.prepared = Prepared(
            experiment.features, model.takes, self.train, seed, experiment.cache
        )
        self.held_inputs: Inputs = None  # an estimator's folds have features of their own
        if not self.refits_on_all:
            self.held_inputs = self.prepared.transform(self.held)
        elif self.network:
            self.held_inputs = self.prepared.inputs[self.held_rows]

        self.sketcher = Sketcher().fit(self.train.tokens)
        # A held-out post's own words must be as unknown as a new post's would be.
        unaware = (Sketcher().fit(posts.tokens.take(split.fit)) for split in self.splits)
        sketchers = unaware if self.refits_on_all else [self.sketcher]
        sketches = [
            sketcher.sketch(posts.tokens.take(split.held))
            for sketcher, split in zip(sketchers, self.splits, strict=True)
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

    def train_dataloader(self) -> "Lazily[list[Step]]":
        """A step has a batch for each fold's network."""
        if self.network is None:
            return Lazily([None], lambda _: [])
        assert self.trainer is not None
        trainer, inputs = self.trainer, self.prepared.inputs
        # Seeded by the epoch, so that a resumed run goes on exactly as an unbroken one.
        rng = np.random.default_rng([self.experiment.seed, trainer.current_epoch])
        groups = self.train.groups if self.network.hide_topics else None
        if groups is not None and groups.max() + 1 >= MANY_GROUPS and isinstance(inputs, Sequences):
            inputs = hide_topic_words(inputs, groups, rng)
        folds = [s.fit for s in self.splits] if self.refits_on_all else [np.arange(len(self.train))]
        fewest = min(map(len, folds))
        size = max(min(self.network.batch_size, fewest // trainer.world_size), 1)
        count = -(-fewest // size)
        steps = list(zip(*(training_batches(inputs, r, count, rng) for r in folds), strict=True))
        each = count // trainer.world_size  # all processes must take as many steps
        return Lazily(
            steps[trainer.global_rank :: trainer.world_size][:each],
            lambda batches: [_step(inputs, self.train, *batch) for batch in enumerate(batches)],
        )

    def val_dataloader(self) -> "Lazily[Step]":
        batches = [(0, np.arange(len(self.held)))]
        if self.network is None:
            return Lazily(batches, lambda batch: _step(None, self.held, *batch))
        assert self.trainer is not None
        ends = np.cumsum([len(split.held) for split in self.splits])
        batches = [
            (fold, rows[batch])
            for fold, rows in enumerate(np.split(np.arange(len(self.held)), ends[:-1]))
            for batch in prediction_batches(self.held_inputs[rows])
        ]
        # Lightning's own sampler would repeat posts to even out the processes.
        own = batches[self.trainer.global_rank :: self.trainer.world_size]
        return Lazily(own or batches[:1], lambda batch: _step(self.held_inputs, self.held, *batch))

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Leave training batches to the module, whose CUDA graphs read them from fixed places."""
        assert self.trainer is not None
        if self.trainer.training:
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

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


def _step(inputs: Inputs | None, posts: Posts, fold: int, rows: np.ndarray) -> Step:
    weights = np.ones(len(rows)) if posts.weights is None else posts.weights[rows]
    batch = {} if inputs is None else collate(inputs, rows)
    labels = torch.tensor(posts.labels[rows])
    return Step(fold, torch.from_numpy(rows), batch, labels, torch.tensor(weights).float())


class Lazily(Generic[T]):
    """A loader of known length, which makes each batch when it is due."""

    def __init__(self, plans: Sequence[Any], make: Callable[[Any], T]):
        self._plans, self._make = plans, make

    def __len__(self) -> int:
        return len(self._plans)

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._plans)
