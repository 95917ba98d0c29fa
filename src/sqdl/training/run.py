"""The one training path, for networks and scikit-learn classifiers alike."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from sqdl.data.corpus import Corpus
from sqdl.errors import SqdlError
from sqdl.evaluation.results import Results
from sqdl.features.combined import Selected
from sqdl.hardware import is_first_process
from sqdl.models.network import Network
from sqdl.pipeline.pipeline import Pipeline
from sqdl.pipeline.saving import save_pipeline
from sqdl.runs import CHECKPOINT, RunInfo
from sqdl.training.checkpoints import AtomicCheckpointIO, LastCheckpoint, StopAtBest
from sqdl.training.data_module import PostData
from sqdl.training.estimator_module import EstimatorModule
from sqdl.training.loggers import Csv
from sqdl.training.network_module import NetworkModule
from sqdl.training.progress import Progress
from sqdl.training.quantification import Quantification
from sqdl.training.settings import Experiment, Training

log = logging.getLogger(__name__)


def train(experiment: Experiment, corpus: Corpus, run: RunInfo, tracker: Csv) -> Results | None:
    """Fit, test and save the model. Of several processes only the first returns results."""
    first_process = is_first_process()
    checkpoint = run.folder / CHECKPOINT
    with ExitStack() as stack:
        logger = stack.enter_context(tracker.open(run)) if first_process else False
        data = PostData(experiment, corpus)
        quantification = Quantification(data)
        module, trainer = assemble(data, [quantification], logger, checkpoint)
        resume = checkpoint if checkpoint.exists() else None
        if resume:
            log.info("Resuming from the last checkpoint.")
        trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
        if len(quantification.history) > 1:  # the quantifier is fitted to the best epoch
            trainer.validate(module, datamodule=data, verbose=False)
        trainer.test(module, datamodule=data, verbose=False)
        if not first_process:
            return None

        features = data.prepared.features
        pipeline = Pipeline(
            corpus.classes,
            features,
            module.classifier,
            data.sketcher,
            quantification.estimator,
            experiment.data.caveat,
        )
        save_pipeline(pipeline, run.folder / "model")
        groups = corpus.test.get_column("group", default=None)
        results = Results(
            classes=corpus.classes,
            ordered=corpus.ordered,
            level=experiment.evaluation.level,
            group_names=[] if groups is None else groups.fill_null("").unique().sort().to_list(),
            confusion=quantification.confusion,
            outcomes=quantification.outcomes,
            validation=quantification.validation,
            history=module.curve if isinstance(module, EstimatorModule) else quantification.history,
            ranking=features.ranking() if isinstance(features, Selected) else None,
        )
        tracker.finish(logger, results, run.folder / "model")
        return results


def assemble(
    data: PostData, callbacks: list[Any], logger: Any, checkpoint: Path
) -> tuple[NetworkModule | EstimatorModule, Trainer]:
    experiment = data.experiment
    model, settings = experiment.model, experiment.trainer
    torch.manual_seed(experiment.seed)
    if not isinstance(model, Network):
        options = {"max_epochs": 1, "accelerator": settings.accelerator, "devices": 1}
        return EstimatorModule(model, data), _trainer(settings, callbacks, logger, **options)
    model.prepare(data.prepared.features, data.prepared.inputs, len(data.corpus.classes))
    stopping = StopAtBest(settings.monitor, settings.patience)
    trainer = _trainer(
        settings,
        [*callbacks, stopping, Progress(), LastCheckpoint(checkpoint)],
        logger,
        max_epochs=settings.max_epochs or model.max_epochs,
        accelerator=settings.accelerator,
        devices=settings.devices,
        strategy=settings.strategy,
        precision=settings.resolved_precision(),
        enable_checkpointing=True,
        plugins=[AtomicCheckpointIO()],
    )
    return NetworkModule(model, data.corpus.training_shares, experiment.seed), trainer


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
    try:
        return Trainer(
            callbacks=callbacks, logger=logger, **defaults | options | settings.lightning
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise SqdlError(f"Lightning rejects the trainer settings: {error}") from error
