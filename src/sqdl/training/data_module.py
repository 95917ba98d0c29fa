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
from sqdl.quantifiers.base import Classified, Heldout
from sqdl.quantifiers.sketches import Sketcher
from sqdl.quantifiers.validation import validation_splits
from sqdl.text.posts import Posts
from sqdl.training.settings import Experiment


class Step(NamedTuple):
    rows: Tensor
    inputs: Batch
    labels: Tensor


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
        self.refits_on_all = not self.network and "validation" not in corpus.train.columns
        self.train = posts if self.refits_on_all else posts.take(self.splits[0].fit)
        self.posts = {"val": posts.take(self.held_rows), "test": Posts(corpus.test)}
        self.prepared = Prepared(
            experiment.features, model.takes, self.train, seed, experiment.cache
        )
        self.inputs = {"test": self.prepared.transform(self.posts["test"])}
        if not self.refits_on_all:
            self.inputs["val"] = self.prepared.transform(self.posts["val"])

        self.sketcher = Sketcher().fit(self.train.tokens)
        # A held-out post's own words must be as unknown as a new post's would be.
        held_out = [
            Sketcher().fit(posts.tokens.take(split.fit)).sketch(posts.tokens.take(split.held))
            for split in self.splits
        ]
        test = self.sketcher.sketch(self.posts["test"].tokens)
        self._sketches = {"val": torch.cat(held_out), "test": test}
        self._keywords = self.sketcher.keywords(self.posts["val"].tokens)
        self._vectors = cache(self._to_vectors)

    def fold(self, split: Split) -> tuple[Inputs, np.ndarray, Inputs, np.ndarray]:
        """Inputs and labels to fit on, and those held out."""
        if not self.refits_on_all:
            return (
                self.prepared.inputs,
                self.train.labels,
                self.inputs["val"],
                self.posts["val"].labels,
            )
        fit, held = self.prepared.fold(split)
        return fit, self.train.labels[split.fit], held, self.train.labels[split.held]

    def classified(self, stage: str, probabilities: Tensor) -> Classified:
        sketch = self._sketches[stage].to(probabilities.device)
        return Classified(probabilities, sketch, lambda: self._vectors(stage))

    def heldout(self, probabilities: Tensor) -> Heldout:
        posts = self.posts["val"]
        return Heldout(
            **vars(self.classified("val", probabilities)),
            labels=torch.from_numpy(posts.labels).to(probabilities.device),
            groups=posts.groups,
            families=posts.table["family"].to_numpy(),
            keywords=self._keywords,
            training_shares=torch.from_numpy(self.corpus.training_shares),
            seed=self.experiment.seed,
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
        return self._scoring_steps("val")

    def test_dataloader(self) -> "Steps":
        return self._scoring_steps("test")

    def _scoring_steps(self, stage: str) -> "Steps":
        posts = self.posts[stage]
        if self.network is None:
            return Steps(None, posts, [np.arange(len(posts))])
        assert self.trainer is not None
        batches = prediction_batches(self.inputs[stage])
        # Lightning's own sampler would repeat posts to even out the processes.
        own = batches[self.trainer.global_rank :: self.trainer.world_size]
        return Steps(self.inputs[stage], posts, own or batches[:1])

    def _to_vectors(self, stage: str) -> Matrix:
        return self.prepared.features.to_vectors(self.posts[stage])


def _splits(experiment: Experiment, posts: Posts) -> list[Split]:
    families = posts.table["family"].to_numpy()
    if "validation" in posts.table.columns:
        return [Split.holding_out(np.flatnonzero(posts.table["validation"]), families)]
    fractions = experiment.trainer.heldout_fractions(experiment.model, len(posts))
    splits = validation_splits(posts.labels, families, posts.groups, fractions, experiment.seed)
    if not splits:
        raise SqdlError("There are too few distinct posts to hold any out. Add posts.")
    return splits


class Steps:
    def __init__(self, inputs: Inputs | None, posts: Posts, batches: list[np.ndarray]):
        self._inputs, self._labels, self._batches = inputs, posts.labels, batches

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Step]:
        for rows in self._batches:
            inputs = {} if self._inputs is None else collate(self._inputs, rows)
            yield Step(torch.from_numpy(rows), inputs, torch.from_numpy(self._labels[rows]))
