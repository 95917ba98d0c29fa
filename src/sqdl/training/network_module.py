"""The one Lightning module for all networks."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import lr_scheduler

from sqdl.models.network import Network
from sqdl.training.data_module import Step


class NetworkModule(LightningModule):
    def __init__(self, network: Network, training_shares: np.ndarray, seed: int):
        super().__init__()
        self.classifier, self._seed = network, seed
        weights = torch.from_numpy(training_shares**-network.balance).float()
        self._class_weights = weights / (weights @ torch.from_numpy(training_shares).float())
        self._losses: list[Tensor] = []

    def on_train_epoch_start(self) -> None:
        # Dropout then repeats exactly in a resumed run.
        entropy = np.random.SeedSequence([self._seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self._class_weights = self._class_weights.to(self.device)
        self._losses = []

    def training_step(self, step: Step, index: int) -> Tensor:
        logits = self.classifier(step.inputs).float()
        losses = torch.nn.functional.cross_entropy(
            logits, step.labels, self._class_weights, reduction="none"
        )
        loss = (losses * step.weights).mean()
        self._losses.append(loss.detach())
        return loss

    def progress(self) -> dict[str, float]:
        """This epoch's point on the learning curve."""
        return {
            "epoch": self.current_epoch + 1,
            "train/loss": float(torch.stack(self._losses).mean()),
        }

    def validation_step(self, step: Step, index: int) -> Tensor:
        return self.classifier.probabilities(step.inputs)

    def configure_optimizers(self) -> Any:
        network = self.classifier
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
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
