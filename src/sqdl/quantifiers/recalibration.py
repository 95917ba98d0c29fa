"""The small logistic regression that recalibrates a classifier's probabilities."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sqdl.components import Component, saved
from sqdl.hardware import single_blas_thread


def centred_logs(probabilities: Tensor) -> Tensor:
    logs = probabilities.to(torch.float64, copy=True).clamp_(min=1e-6).log_()
    return logs.sub_(logs.mean(-1, keepdim=True))


@dataclass
class Recalibration(Component, id="recalibration"):
    """Logits from blocks of one input per class, such as a post's scores and its group's tone.

    Each block enters through a single gain plus a penalised matrix, so that with few posts
    this stays close to temperature scaling.
    """

    weights_: Tensor = saved()

    def fit(
        self,
        blocks: list[Tensor],
        labels: Tensor,
        penalties: list[float],
        post_weights: Tensor | float = 1.0,
    ) -> "Recalibration":
        from scipy.optimize import minimize  # slow to import, and only training needs it

        classes, count = blocks[0].shape[1], len(blocks)
        inputs = torch.cat([*blocks, torch.ones_like(blocks[0][:, :1])], dim=1).T.contiguous()
        targets = torch.eye(classes).to(inputs)[:, labels] * post_weights
        identity = torch.eye(classes).to(inputs).repeat(1, count + 1)[:, : len(inputs)]
        block_of = torch.arange(len(inputs), device=inputs.device) // classes
        penalty = inputs.new_tensor([*penalties, 0.1])[block_of]
        expected_gains = inputs.new_tensor([1.0] + [0.0] * (count - 1))
        # Unit-sized inputs, which L-BFGS needs in order to converge quickly.
        scale = (inputs.square().mean(1) + penalty / len(labels)).rsqrt()
        gain_scale = scale[:-1].view(count, classes).mean(1)

        def unpack(values: Tensor) -> tuple[Tensor, Tensor]:
            """The weights, and their penalty."""
            extra_gains = values[:count] * gain_scale
            matrix = values[count:].view(classes, -1) * scale
            gains = torch.cat([expected_gains + extra_gains, inputs.new_zeros(1)])
            cost = (penalty * matrix**2).sum() / 2 + 0.05 * extra_gains.square().sum()
            return identity * gains[block_of] + matrix, cost

        @torch.enable_grad()
        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            values = inputs.new_tensor(flat, requires_grad=True)
            weights, cost = unpack(values)
            loss = (cost - ((weights @ inputs).log_softmax(0) * targets).sum()) / len(labels)
            return loss.item(), torch.autograd.grad(loss, values)[0].cpu().numpy()

        start = np.zeros(count + classes * len(inputs))
        options = {"maxiter": 100, "gtol": 1e-4}
        with single_blas_thread():
            best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        self.weights_ = unpack(inputs.new_tensor(best.x))[0].T.contiguous()
        return self

    def logits(self, block: Tensor, position: int = 0) -> Tensor:
        """One block's part of the logits; the first block's includes the intercept."""
        classes = block.shape[-1]
        weights = self.weights_.to(block)
        part = block @ weights[position * classes : (position + 1) * classes]
        return part + weights[-1] if position == 0 else part

    @classmethod
    def of(cls, probabilities: Tensor, labels: Tensor) -> "Recalibration":
        return cls().fit([centred_logs(probabilities)], labels, [20.0])

    def __call__(self, probabilities: Tensor) -> Tensor:
        return self.logits(centred_logs(probabilities)).softmax(-1)
