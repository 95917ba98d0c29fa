"""The one Lightning module for all networks."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim import lr_scheduler

from sqdl.hardware import in_parallel
from sqdl.models.base import Classifier
from sqdl.models.committee import Committee
from sqdl.models.network import Network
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

    @property
    def classifier(self) -> Classifier:
        return Committee(self.networks) if len(self.networks) > 1 else self.networks[0]

    def on_train_epoch_start(self) -> None:
        # Dropout then repeats exactly in a resumed run.
        entropy = np.random.SeedSequence([self._seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self._class_weights = self._class_weights.to(self.device)
        self._losses = []

    def training_step(self, steps: list[Step], index: int) -> Tensor:
        self._fold_losses = [self._loss(step) for step in steps]
        losses = torch.stack(self._fold_losses)
        self._losses.append(losses.detach().mean())
        return losses.sum()

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        """The folds go side by side. Forward they cannot, since dropout draws from one stream."""
        if len(self.networks) == 1 or self.trainer.world_size > 1:
            return loss.backward()
        scales = torch.autograd.grad(loss, self._fold_losses)
        in_parallel(lambda at: self._fold_losses[at].backward(scales[at]), range(len(scales)))

    def _loss(self, step: Step) -> Tensor:
        logits = self.learners[step.fold](step.inputs).float()
        losses = nn.functional.cross_entropy(
            logits, step.labels, self._class_weights, reduction="none"
        )
        return (losses * step.weights).mean()

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        if self.kept is self.learners:
            return
        # Early on the average is short, so that it forgets the random start.
        steps = self.networks[0].averaged_epochs * self.trainer.num_training_batches
        rate = 1 / max(1, min(steps, 1 + self.global_step / 4))
        for kept, new in zip(self.kept.parameters(), self.learners.parameters(), strict=True):
            kept.lerp_(new, rate)
        for buffer, latest in zip(self.kept.buffers(), self.learners.buffers(), strict=True):
            buffer.copy_(latest)

    def progress(self) -> dict[str, float]:
        """This epoch's point on the learning curve."""
        return {
            "epoch": self.current_epoch + 1,
            "train/loss": float(torch.stack(self._losses).mean()),
        }

    def validation_step(self, step: Step, index: int) -> Tensor:
        # Without training's mixed precision, so that these are the saved model's answers.
        with torch.autocast(self.device.type, enabled=False):
            return self.networks[step.fold].probabilities(step.inputs)

    def configure_optimizers(self) -> Any:
        network = self.networks[0]
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer: torch.optim.Optimizer
        if network.optimizer == "rmsprop":
            optimizer = torch.optim.RMSprop(
                parameters, network.lr, 0.9, weight_decay=network.weight_decay
            )
        else:
            optimizer = torch.optim.AdamW(
                parameters, network.lr, weight_decay=network.weight_decay, fused=True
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
