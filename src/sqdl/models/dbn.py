"""A deep belief network: RBMs trained one on top of another, then fine-tuned as a classifier."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sqdl.components import saved
from sqdl.features.base import Features, Matrix
from sqdl.features.batches import Batch, collate, training_batches
from sqdl.models.network import Network, Shape

_PRETRAINING_POSTS = 20_000  # per epoch; more does not change so small an RBM


class Rbm(nn.Module):
    """Binary hidden units over binary visible units, or over Gaussian ones of variance 1."""

    def __init__(self, visible: int, hidden: int, gaussian: bool = False):
        super().__init__()
        self.gaussian = gaussian
        self.up = nn.Linear(visible, hidden)
        self.visible_bias = nn.Parameter(torch.zeros(visible), requires_grad=False)
        # Glorot's scale for sigmoid units, without which a deep stack passes no signal.
        nn.init.xavier_uniform_(self.up.weight, gain=1 if gaussian else 4)

    def forward(self, visible: Tensor) -> Tensor:
        return self.up(visible).sigmoid()

    def reconstruct(self, hidden: Tensor) -> Tensor:
        visible = hidden @ self.up.weight + self.visible_bias
        return visible if self.gaussian else visible.sigmoid()

    @torch.no_grad()
    def contrastive_divergence(self, visible: Tensor, rate: float) -> None:
        """One CD-1 update (Hinton 2002)."""
        hidden = self(visible)
        imagined = self.reconstruct((torch.rand_like(hidden) < hidden).float())
        imagined_hidden = self(imagined)
        rate *= 0.1 if self.gaussian else 1  # unbounded units diverge at the usual rate
        self.up.weight.addmm_(hidden.T, visible, alpha=rate / len(visible))
        self.up.weight.addmm_(imagined_hidden.T, imagined, alpha=-rate / len(visible))
        self.up.bias.add_((hidden - imagined_hidden).mean(0), alpha=rate)
        self.visible_bias.add_((visible - imagined).mean(0), alpha=rate)


@dataclass(eq=False, repr=False, kw_only=True)
class Dbn(Network, id="dbn"):
    hidden_sizes: tuple[int, ...] = (300, 300, 300)
    pretrain_epochs: int = 5
    pretrain_lr: float = 0.05
    max_inputs: int = 2_000  # an RBM reconstructs all its inputs, so only the commonest are read

    binary_: bool = saved()
    slots_: Tensor = saved()
    scale_: Tensor = saved()

    def prepare(self, features: Features, inputs: Matrix, classes: int) -> None:
        self.binary_ = sparse.issparse(inputs)
        if self.binary_:
            commonest = np.argsort(-inputs.getnnz(axis=0), kind="stable")[: self.max_inputs]
            self.slots_ = torch.full((inputs.shape[1],), len(commonest))
            self.slots_[commonest] = torch.arange(len(commonest))
        else:
            self.scale_ = torch.from_numpy(inputs.std(axis=0) + 1e-6)
        super().prepare(features, inputs, classes)
        self._pretrain(inputs)

    def build(self, shape: Shape) -> None:
        visible = min(shape.width, self.max_inputs) if self.binary_ else shape.width
        self.stack = nn.Sequential(
            *(
                Rbm(*sizes, gaussian=depth == 0 and not self.binary_)
                for depth, sizes in enumerate(pairwise([visible, *self.hidden_sizes]))
            )
        )
        self.output = nn.Sequential(
            nn.Dropout(self.dropout), nn.Linear(self.hidden_sizes[-1], shape.classes)
        )

    def forward(self, batch: Batch) -> Tensor:
        is_sparse = self.binary_ and not self.training
        hidden = self._sparse_hidden(batch) if is_sparse else self.stack[0](self._visible(batch))
        return self.output(2 * self.stack[1:](hidden) - 1)

    def _sparse_hidden(self, batch: Batch) -> Tensor:
        """Prediction's large batches are cheaper to add up term by term than to fill in."""
        layer, values = self.stack.get_submodule("0.up"), batch["values"]
        sums = nn.functional.embedding_bag(
            self.slots_.to(values.device)[batch["columns"]],
            nn.functional.pad(layer.get_parameter("weight").T, (0, 0, 0, 1)).contiguous(),
            batch["offsets"].long(),
            mode="sum",
            per_sample_weights=(values > 0).to(values.dtype),
            include_last_offset=True,
        )
        return (sums + layer.get_parameter("bias")).sigmoid()

    def _visible(self, batch: Batch) -> Tensor:
        """Standardised values, or for sparse features whether each is present."""
        values = batch["values"]
        if not self.binary_:
            return values / self.scale_.to(values)
        rows = torch.repeat_interleave(batch["offsets"].diff(), output_size=len(values))
        visible = values.new_zeros(
            len(batch["offsets"]) - 1, min(len(self.slots_), self.max_inputs) + 1
        )
        slots = self.slots_.to(values.device)[batch["columns"]]
        visible[rows, slots] = (values > 0).to(values.dtype)
        return visible[:, :-1]

    @torch.no_grad()
    def _pretrain(self, inputs: Matrix) -> None:
        rng = np.random.default_rng(torch.initial_seed())
        rows = rng.permutation(inputs.shape[0])[:_PRETRAINING_POSTS]
        visible = self._visible(collate(inputs, rows))
        steps = -(-len(rows) // self.batch_size)
        for rbm in self.stack:
            assert isinstance(rbm, Rbm)
            mean = visible.mean(0)
            rbm.visible_bias.copy_(mean if rbm.gaussian else mean.logit(1e-3))
            rbm.up.bias.copy_(-rbm.up.weight @ mean)
            for _ in range(self.pretrain_epochs):
                for batch in training_batches(visible, np.arange(len(rows)), steps, rng):
                    rbm.contrastive_divergence(visible[batch], self.pretrain_lr)
            visible = rbm(visible)
