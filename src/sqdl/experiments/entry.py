"""Start Hydra, and turn its errors into one clear message."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import hydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hydra_plugins.sqdl_search.sweeper import OptunaSearch
from sqdl.errors import SqdlError, suggest
from sqdl.experiments.arguments import for_hydra
from sqdl.experiments.naming import job_folder
from sqdl.uncertainty.variances import Variances

# On import, because a launcher's workers need it before any job starts.
OmegaConf.register_new_resolver("job_folder", job_folder, replace=True)
OmegaConf.register_new_resolver(
    "file_gain", lambda rater: Variances.fitted(rater).file_gain, replace=True
)


class PastHydra(BaseException):
    """Carries an error past Hydra, which would print its own line about any Exception."""


def task(config: DictConfig) -> float:
    # joblib gives each parallel job its share of the cores, but does not know these pools.
    if cores := os.environ.get("OMP_NUM_THREADS"):
        for pool in ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS"):
            os.environ.setdefault(pool, cores)
    if OmegaConf.select(config, "trainer.strategy") == "auto":
        os.environ.pop("SLURM_PROCID", None)  # each task of an srun is then a run of its own
    from sqdl.experiments.job import run_job  # loads torch, which --help can do without

    try:
        return run_job(config)
    except SqdlError as error:
        raise PastHydra(error) from None


def launch() -> None:
    # Large networks use torch's threads. This bounds their spinning for each other to 0.1 ms.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors instead of printing them
    Plugins.instance().register(OptunaSearch)  # Hydra's own scan misses an editable install
    sys.argv[1:] = for_hydra(sys.argv[1:])
    with hydra_errors(sys.argv[1:]):
        hydra.main("pkg://sqdl.conf", "train", version_base="1.3")(task)()


@contextmanager
def hydra_errors(overrides: list[str]) -> Iterator[None]:
    try:
        yield
    except PastHydra as carried:
        raise carried.args[0] from None
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise SqdlError(
            f"There is no {group}={name}. {suggest(name, error.options or [])}"
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise SqdlError(_explain(error, overrides)) from error
    except OSError as error:
        raise SqdlError(
            f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
        ) from error


def _explain(error: Exception, overrides: list[str]) -> str:
    message = str(error)
    if "Ambiguous value" in message:
        return f"{message.splitlines()[0]}. To sweep over values add -m; for a list use [a,b]."
    unknown = re.match(r"Could not override '([\w.]+)'", message)
    if not unknown:
        return message.split("\nSee https://")[0]
    parent, _, key = unknown[1].rpartition(".")
    groups = [
        arg
        for arg in overrides
        if re.match(r"(?!\w*\.)\w+=\w+$", arg) and not arg.startswith(f"{key}=")
    ]
    try:
        with hydra.initialize_config_module("sqdl.conf", version_base="1.3"):
            node = OmegaConf.select(hydra.compose("train", groups), parent)
    except HydraException:
        node = None
    known = (
        [str(name) for name in node if name != "_target_"] if isinstance(node, DictConfig) else []
    )
    hint = suggest(key, known) + " " if known else ""
    return f"There is no setting {unknown[1]}. {hint}To add a new one, write +{unknown[1]}=..."
