"""Networks that read a post token by token."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from sqdl.errors import require_choice, require_range
from sqdl.features.base import PADDING
from sqdl.features.batches import Batch
from sqdl.models.network import ACTIVATIONS, Network, Shape

_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "plain": nn.RNN}


class TokenEmbedding(nn.Module):
    """A learned vector per token, added to its pretrained one if it has any."""

    def __init__(self, shape: Shape, size: int, dropout: float):
        super().__init__()
        self.size, self.dropout = shape.vector_size or size, dropout
        self.learned = nn.Embedding(shape.width, self.size, padding_idx=PADDING)
        with torch.no_grad():
            self.learned.weight *= 0 if shape.vector_size else 0.1

    def forward(self, batch: Batch) -> Tensor:
        embedded = self.learned(batch["ids"])
        if "vectors" in batch:
            embedded = embedded + batch["vectors"]
        if not self.training:
            return embedded
        # One mask for a whole post: drawing one per token costs a CPU as much as the LSTM.
        return embedded * nn.functional.dropout(torch.ones_like(embedded[:, :1]), self.dropout)


def pool(states: Tensor, lengths: Tensor) -> Tensor:
    """Each unit's greatest value over the post."""
    padding = torch.arange(states.shape[1], device=states.device) >= lengths[:, None]
    return _greatest(states - 1e4 * padding[:, :, None].to(states), 1)


def _greatest(values: Tensor, dim: int) -> Tensor:
    """Return the maxima. Finding where they lie is slow, and pays only in a CPU's backward pass."""
    return values.max(dim).values if values.requires_grad and values.is_cpu else values.amax(dim)


@dataclass(eq=False, repr=False, kw_only=True)
class Rnn(Network, id="rnn"):
    cell: str = "lstm"
    hidden_size: int = 64
    layers: int = 1
    bidirectional: bool = True
    embedding_size: int = 100  # without pretrained vectors

    takes = "sequences"
    cross_fits = True
    fits_cuda_graph = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("model.cell", self.cell, _CELLS)
        require_range("model.hidden_size", self.hidden_size, 1)
        require_range("model.layers", self.layers, 1)

    def build(self, shape: Shape) -> None:
        self.embedding = TokenEmbedding(shape, self.embedding_size, self.dropout)
        self.recurrent = _CELLS[self.cell](
            self.reader_inputs(),
            self.hidden_size,
            self.layers,
            batch_first=True,
            bidirectional=self.bidirectional,
        )
        states = self.hidden_size * (2 if self.bidirectional else 1)
        self.output = nn.Sequential(nn.Dropout(self.dropout), nn.Linear(states, shape.classes))

    def reader_inputs(self) -> int:
        return self.embedding.size

    def forward(self, batch: Batch) -> Tensor:
        return self.read(self.embedding(batch), batch["lengths"])

    def read(self, steps: Tensor, lengths: Tensor) -> Tensor:
        return self.output(pool(self._states(steps), lengths))

    def _states(self, steps: Tensor) -> Tensor:
        if not steps.is_cuda:
            return self.recurrent(steps)[0]
        # Any autocast would run cuDNN's layers in float16, even `bf16-mixed`, which does not scale
        # the loss and so would lose the small gradients.
        with torch.autocast("cuda", enabled=False):
            return self.recurrent(steps.to(self.recurrent.weight_ih_l0.dtype))[0]


@dataclass(eq=False, repr=False, kw_only=True)
class CnnLstm(Rnn, id="cnn_lstm"):
    """Convolutions and max-pooling turn tokens into phrases, which the LSTM reads."""

    filters: tuple[int, ...] = (128,)
    kernel_size: int = 3
    pool_size: int = 3
    activation: str = "relu"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("model.activation", self.activation, ACTIVATIONS)

    def build(self, shape: Shape) -> None:
        super().build(shape)
        sizes = [self.embedding.size, *self.filters]
        self.convolutions = nn.ModuleList(
            nn.Linear(self.kernel_size * inputs, outputs) for inputs, outputs in pairwise(sizes)
        )
        self.activate = ACTIVATIONS[self.activation]()

    def reader_inputs(self) -> int:
        return self.filters[-1]

    def forward(self, batch: Batch) -> Tensor:
        steps = self.embedding(batch)
        length, reach = steps.shape[1], self.kernel_size // 2
        for convolution in self.convolutions:
            # As one matrix product, since Conv1d compiles a new CPU kernel for each length.
            padded = nn.functional.pad(steps, (0, 0, reach, reach))
            windows = [padded[:, at : at + length] for at in range(self.kernel_size)]
            steps = self.activate(convolution(torch.cat(windows, dim=2)))
        steps = nn.functional.pad(steps, (0, 0, 0, -length % self.pool_size), value=-1)
        phrases = _greatest(steps.unflatten(1, (-1, self.pool_size)), 2)
        return self.read(phrases, (batch["lengths"] + self.pool_size - 1) // self.pool_size)
