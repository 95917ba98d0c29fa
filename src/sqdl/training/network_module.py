"""The one Lightning module for all networks."""

from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor, nn
from torch.optim import lr_scheduler

from sqdl.features.batches import Batch
from sqdl.hardware import in_parallel
from sqdl.models.base import Classifier
from sqdl.models.committee import Committee
from sqdl.models.network import Network
from sqdl.training.cuda_graphs import GraphedGradients
from sqdl.training.data_module import Step


class NetworkModule(LightningModule):
    """Trains each fold's network in step with the others, so that all stop at one epoch."""

    def __init__(self, networks: list[Network], training_shares: np.ndarray, seed: int):
        super().__init__()
        self.networks, self._seed = networks, seed
        self.kept = self.learners = nn.ModuleList(networks)
        if networks[0].averaged_epochs:
            self.learners = deepcopy(self.kept)
            self.kept.requires_grad_(False)
        weights = torch.from_numpy(training_shares ** -networks[0].balance).float()
        self._class_weights = weights / (weights @ torch.from_numpy(training_shares).float())
        self._losses: list[Tensor] = []
        self._learning_rates: list[float] = []
        self._graphs: list[GraphedGradients] = []  # one for each fold, where they can be used

    @property
    def classifier(self) -> Classifier:
        return Committee(self.networks) if len(self.networks) > 1 else self.networks[0]

    def on_train_start(self) -> None:
        self._class_weights = self._class_weights.to(self.device)
        # Listed once, since on a GPU the walk through the modules is slower than the update.
        self._kept_weights: list[Tensor] = list(self.kept.parameters())
        self._learning_weights: list[Tensor] = list(self.learners.parameters())
        if self._can_replay_steps():
            self._graphs = [
                GraphedGradients(learner, partial(self._loss, fold))
                for fold, learner in enumerate(self.learners)
            ]

    def _can_replay_steps(self) -> bool:
        """Tell whether a step's gradients go to the optimiser just as a graph computes them."""
        trainer = self.trainer
        return (
            self.device.type == "cuda"
            and self.networks[0].fits_cuda_graph
            and isinstance(trainer.strategy, SingleDeviceStrategy)
            and trainer.accumulate_grad_batches == 1
            and trainer.scaler is None
            and not torch.is_anomaly_enabled()
        )

    def on_train_end(self) -> None:
        self._graphs = []

    def on_train_epoch_start(self) -> None:
        # Dropout then repeats exactly in a resumed run.
        entropy = np.random.SeedSequence([self._seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self._losses, self._learning_rates = [], []

    def training_step(self, steps: list[Step], index: int) -> Tensor:
        self._fold_losses = []
        for step in steps:
            loss = self._graphs[step.fold] if self._graphs else partial(self._loss, step.fold)
            self._fold_losses.append(loss(step.inputs, step.labels, step.weights))
        losses = torch.stack(self._fold_losses)
        self._losses.append(losses.detach().mean())
        self._learning_rates.append(self.trainer.optimizers[0].param_groups[0]["lr"])
        return losses.sum()

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        """Compute the gradients, on a CPU with the folds side by side.

        The forward passes cannot run so, since dropout draws from one stream.
        """
        if self._graphs:
            for graphs in self._graphs:
                graphs.set_gradients()
        elif len(self.networks) == 1 or self.trainer.world_size > 1 or not loss.is_cpu:
            loss.backward()
        else:
            scales = torch.autograd.grad(loss, self._fold_losses)
            in_parallel(lambda at: self._fold_losses[at].backward(scales[at]), range(len(scales)))

    def _loss(self, fold: int, inputs: Batch, labels: Tensor, weights: Tensor) -> Tensor:
        inputs = {name: part.to(self.device) for name, part in inputs.items()}
        labels, weights = labels.to(self.device), weights.to(self.device)
        with self._autocast_to_weights() if self.dtype == torch.bfloat16 else nullcontext():
            logits = self.learners[fold](inputs).float()
        losses = nn.functional.cross_entropy(logits, labels, self._class_weights, reduction="none")
        return (losses * weights).mean()

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        if self.kept is self.learners:
            return
        # Early on the average is short, so that it forgets the random start.
        steps = self.networks[0].averaged_epochs * self.trainer.num_training_batches
        rate = 1 / max(1, min(steps, 1 + self.global_step / 4))
        torch._foreach_lerp_(self._kept_weights, self._learning_weights, rate)  # one GPU kernel
        for buffer, latest in zip(self.kept.buffers(), self.learners.buffers(), strict=True):
            buffer.copy_(latest)

    def progress(self) -> dict[str, float]:
        """This epoch's point on the learning curve."""
        return {
            "epoch": self.current_epoch + 1,
            "train/loss": float(torch.stack(self._losses).mean()),
            "train/lr": float(np.mean(self._learning_rates)),
        }

    def validation_step(self, step: Step, index: int) -> Tensor:
        # Without training's mixed precision, so that these are the saved model's answers.
        with self._autocast_to_weights():
            return self.networks[step.fold].probabilities(step.inputs)

    def _autocast_to_weights(self) -> torch.autocast:
        """Turn autocast off, except under `bf16-true`, where a layer may be handed float32."""
        is_half = self.dtype == torch.bfloat16
        return torch.autocast(
            self.device.type, torch.bfloat16, enabled=is_half, cache_enabled=False
        )

    def configure_optimizers(self) -> Any:
        network = self.networks[0]
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer: torch.optim.Optimizer
        if network.optimizer == "rmsprop":
            optimizer = torch.optim.RMSprop(
                parameters, network.lr, 0.9, weight_decay=network.weight_decay
            )
        else:
            # Under mixed precision, Lightning refuses to clip a fused optimiser's gradients.
            clips = bool(self.trainer.gradient_clip_val) and "mixed" in self.trainer.precision
            fused = None if clips else True  # None leaves torch the next fastest way
            optimizer = torch.optim.AdamW(
                parameters, network.lr, weight_decay=network.weight_decay, fused=fused
            )
        if network.schedule == "constant":
            return optimizer
        if network.schedule == "adaptive":
            plateau = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.2, patience=2)
            return {
                "optimizer": optimizer,
                "lr_scheduler": {"scheduler": plateau, "monitor": "val/loss"},
            }
        steps = self.trainer.estimated_stepping_batches
        ramp = lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (0.08 * steps + 1), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": ramp, "interval": "step"}}
