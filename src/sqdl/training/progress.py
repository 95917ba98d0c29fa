"""A bar for the current epoch, and a line for each finished one."""

import logging
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

log = logging.getLogger(__name__)


class Progress(Callback):
    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar = tqdm(
            desc=f"epoch {trainer.current_epoch + 1}",
            total=trainer.num_training_batches,
            unit="batch",
            leave=False,
            delay=1,
            disable=None if trainer.is_global_zero else True,  # None: only on a terminal
        )

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.update()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar.close()
        names = ["epoch", "train/loss", "val/loss", "val/f1", "val/error"]
        log.info(
            "  epoch %2d   loss %.3f   validation: loss %.3f, F1 %.3f, error %.4f",
            *(trainer.callback_metrics[name] for name in names),
        )
