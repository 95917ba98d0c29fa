"""Train a classifier with Lightning, and collect its answers for the held-out posts."""

import logging
import os
import sys
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import TQDMProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from sqdl.errors import SqdlError
from sqdl.features.inference import multiplications
from sqdl.hardware import share, torch_threads
from sqdl.models.base import Classifier
from sqdl.models.network import Network
from sqdl.progress import step
from sqdl.training.checkpoints import AtomicCheckpointIO, LastCheckpoint, StopAtBest
from sqdl.training.data_module import PostData
from sqdl.training.estimator_module import EstimatorModule
from sqdl.training.network_module import NetworkModule
from sqdl.training.quantification import Measurement, Quantification
from sqdl.training.settings import Training

_LARGE_NETWORK = 1_000_000  # multiplications for each token

log = logging.getLogger(__name__)


def train_classifier(
    data: PostData, logger: Any, checkpoint: Path
) -> tuple[Classifier, Measurement, list[dict[str, float]]]:
    """The classifier, what it gives on the held-out posts, and its learning curve."""
    measuring = Quantification(data)
    module, trainer = assemble(data, [measuring], logger, checkpoint)
    resume = checkpoint if checkpoint.exists() else None
    if resume:
        log.info("Resuming from the last checkpoint.")
    # Only large layers gain from torch's own threads.
    is_large = data.network is not None and multiplications(data.network) > _LARGE_NETWORK
    with (
        nullcontext() if trainer.progress_bar_callback else step("Training"),
        torch_threads(share().cores if is_large else 1),
    ):
        trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
    if isinstance(module, EstimatorModule):
        return module.classifier, measuring.latest, module.curve
    if len(measuring.history) > 1:  # the best epoch's weights are back in place
        trainer.validate(module, datamodule=data, verbose=False)
    return module.cpu().classifier, measuring.latest, measuring.history


def assemble(
    data: PostData, callbacks: list[Any], logger: Any, checkpoint: Path
) -> tuple[NetworkModule | EstimatorModule, Trainer]:
    experiment = data.experiment
    model, settings = experiment.model, experiment.trainer
    torch.manual_seed(experiment.seed)
    if not isinstance(model, Network):
        options = {"max_epochs": 1, "accelerator": settings.accelerator, "devices": 1}
        return EstimatorModule(model, data), _trainer(settings, callbacks, logger, **options)
    networks = [model, *(deepcopy(model) for _ in data.splits[1:])]
    for network in networks:
        network.prepare(data.prepared.features, data.prepared.inputs, len(data.corpus.classes))
    bars = [TQDMProgressBar(refresh_rate=10)] * sys.stdout.isatty()
    stopping = StopAtBest(settings.monitor, settings.patience or (3 if len(networks) > 1 else 5))
    trainer = _trainer(
        settings,
        [*callbacks, stopping, *bars, LastCheckpoint(checkpoint)],
        logger,
        max_epochs=settings.max_epochs or model.max_epochs,
        accelerator=settings.accelerator,
        devices=settings.devices,
        strategy=settings.strategy,
        precision=settings.resolved_precision(),
        enable_checkpointing=True,
        enable_progress_bar=bool(bars),
        plugins=[AtomicCheckpointIO()],
    )
    return NetworkModule(networks, data.corpus.training_shares, experiment.seed), trainer


def _trainer(settings: Training, callbacks: list[Any], logger: Any, **options: Any) -> Trainer:
    defaults: dict[str, Any] = {
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "reload_dataloaders_every_n_epochs": 1,
        "inference_mode": False,
    }
    if settings.strategy == "auto" or os.environ.get("SLURM_NTASKS") == "1":
        # Inside a cluster's job, Lightning would expect the cluster to have started its processes.
        options["plugins"] = [*options.get("plugins", []), LightningEnvironment()]
    try:
        return Trainer(
            callbacks=callbacks, logger=logger, **defaults | options | settings.lightning
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise SqdlError(f"Lightning rejects the trainer settings: {error}") from error
