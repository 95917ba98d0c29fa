"""Where a run's curves and scores go."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqdl.errors import SqdlError, require_choice
from sqdl.evaluation.results import Results
from sqdl.runs import RunInfo

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


@dataclass
class Csv:
    def check(self) -> None:
        """Fail before any work is done."""

    @contextmanager
    def open(self, run: RunInfo) -> Iterator["Logger"]:
        from pytorch_lightning.loggers import CSVLogger

        yield CSVLogger(run.folder, name="logs")

    def finish(self, logger: Any, results: Results, model: Path) -> None:
        logger.log_metrics(results.metrics())
        logger.save()


@dataclass
class Wandb(Csv):
    project: str = "sqdl"
    entity: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    mode: Any = None  # by default WANDB_MODE, else online with a key and offline without
    log_model: bool = False  # the model holds the training vocabulary

    def check(self) -> None:
        mode = self.mode or os.environ.get("WANDB_MODE") or ("online" if _has_key() else "offline")
        require_choice("logger.mode", mode, ["online", "offline", "disabled"])
        if mode == "online" and not _has_key():
            raise SqdlError("W&B has no key here. Run `wandb login`, or set logger.mode=offline.")
        self.mode = mode

    @contextmanager
    def open(self, run: RunInfo) -> Iterator["Logger"]:
        import wandb
        from pytorch_lightning.loggers import WandbLogger

        # The console and the command line can hold users' text, so neither is sent.
        quiet: Any = {
            "silent": True,
            "console": "off",
            "x_disable_stats": True,
            "x_disable_meta": True,
        }
        settings = wandb.Settings(**quiet, disable_git=True, save_code=False, init_timeout=30)
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            remote = wandb.init(
                project=self.project,
                entity=self.entity,
                group=self.group or run.sweep,
                name=run.name,
                tags=self.tags,
                config=run.config,
                dir=run.folder,
                mode=self.mode,
                reinit="create_new",
                settings=settings,
            )
        except wandb.Error as error:
            raise SqdlError(f"W&B did not start: {error} Try logger.mode=offline.") from error
        failed = True
        try:
            yield WandbLogger(experiment=remote, save_dir=run.folder)
            failed = False
        finally:
            remote.finish(exit_code=int(failed))  # or a sweep's jobs would merge into one run

    def finish(self, logger: Any, results: Results, model: Path) -> None:
        import wandb

        shares = results.shares()
        table = wandb.Table(
            columns=[*shares.columns], data=[list(row) for row in shares.iter_rows()]
        )
        logger.experiment.log({"test/shares": table})
        logger.experiment.summary.update(results.metrics())
        if self.log_model:
            logger.experiment.log_artifact(
                model, name=f"model-{logger.experiment.id}", type="model"
            )
        if self.mode == "offline":
            folder = Path(logger.experiment.dir).parent
            results.notes.append(f"W&B ran offline. To upload: wandb sync {folder}")


def _has_key() -> bool:
    from requests.utils import get_netrc_auth

    host = os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    named = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE")
    return any(map(os.environ.get, named)) or get_netrc_auth(host) is not None
