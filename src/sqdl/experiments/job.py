"""One Hydra job: check, train, and write the run folder."""

import json
import logging
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sqdl import runs
from sqdl.cache import digest
from sqdl.data.own_file import File
from sqdl.errors import IncompatibleError, SqdlError
from sqdl.evaluation.results import BASELINE, Results
from sqdl.evaluation.scoring import OPTIONAL_PROTOCOLS
from sqdl.experiments import objective
from sqdl.experiments.build import build, build_experiment, quantifier_settings
from sqdl.experiments.idle import idle_settings
from sqdl.experiments.naming import describe_run
from sqdl.files import near, write_text
from sqdl.hardware import is_first_process
from sqdl.provenance import git_commits, package_versions
from sqdl.reports import terminal
from sqdl.reports.export import write_table
from sqdl.runs import FolderTakenError, RunInfo
from sqdl.startup import uncollected
from sqdl.text.posts import Posts

log = logging.getLogger(__name__)


def run_job(config: DictConfig) -> float:
    """Return the objective, as a number to minimise. In a sweep, a failure is only recorded."""
    hydra = HydraConfig.get()
    run, sweeping = describe_run(config, hydra), hydra.mode == RunMode.MULTIRUN
    terminal.show_messages(is_first_process() and not sweeping)
    record = runs.Record(run.name, config=run.config)
    (run.folder / runs.REFUSAL).unlink(missing_ok=True)
    try:
        score = run_once(config, dict(hydra.runtime.choices), run, record)
    except Exception as failure:
        log.debug("The run failed.", exc_info=True)
        record.status = "skipped" if isinstance(failure, IncompatibleError) else "failed"
        record.message = str(failure) if isinstance(failure, SqdlError) else repr(failure)
        if sweeping:
            terminal.say(f"{record.status}: {run.name}: {record.message}")
            if isinstance(failure, FolderTakenError) or _holds_work(run.folder, record):
                write_text(run.folder / runs.REFUSAL, record.message)
            else:
                record.write(run.folder)
            return float("inf")
        raise
    if sweeping:
        terminal.say(
            f"{record.message or 'finished'}: {run.name}: {objective.name(config)} {score:.4f}"
        )
    return objective.to_minimise(config, score)


def run_once(
    config: DictConfig,
    choices: dict[str, str],
    run: RunInfo,
    record: runs.Record,
    frame: Any = None,
) -> float:
    """Return the validation score that `objective` names.

    `frame` stands in for the file of `data=file`.
    """
    runs.require_own_folder(run.folder)
    experiment, tracker = build_experiment(config, choices), build(config.logger, "logger")
    if run.sweep and experiment.trainer.strategy != "auto":
        raise IncompatibleError("A sweep cannot start trainer=ddp. Run such jobs one by one.")
    for idle in idle_settings(run.typed, config, experiment):
        if not run.sweep:  # in a sweep, it may be meant for other jobs
            raise SqdlError(f"{idle} Leave it out.")
        terminal.say(f"{run.name}: {idle}")
    tracker.check()
    if isinstance(experiment.data, File):
        experiment.data.frame = frame
    corpus = experiment.load_corpus()
    objective.check(config, experiment.evaluation, corpus)
    test = Posts(corpus.test).fingerprint
    record.test_data = digest(test, corpus.classes, experiment.evaluation.settings())
    settings = {
        k: v
        for k, v in run.config.items()
        if not k.startswith(("logger", "cache", "device", "summary", "objective"))
    }
    inputs = experiment.features.outside_inputs()
    record.identity = digest(settings, Posts(corpus.train).fingerprint, test, inputs)
    record.compared = {name: quantifier_settings(name) for name in list(experiment.quantifiers)[1:]}
    record.training_shares = dict(zip(corpus.classes, corpus.training_shares.tolist(), strict=True))
    record.versions, record.git = package_versions(), git_commits()

    with ExitStack() as stack:
        if is_first_process():
            stack.enter_context(_lock(run.folder))
            if _finished_before(run.folder, record):
                record.message = "finished earlier"
                log.info("%s already holds this run. Delete it to train again.", run.folder)
                return objective.of_finished_run(config, run.folder)
            record.write(run.folder)
            write_text(run.folder / "config.yaml", OmegaConf.to_yaml(config, resolve=True))
        for note in corpus.notes:
            log.info(note)
        log.info(
            f"Training {choices['model']} on {choices['features']} features: "
            f"{len(corpus.train):,} training posts, {len(corpus.test):,} test posts."
        )
        with uncollected():
            from sqdl.training.run import train  # seconds to import, so after the checks

        results = train(experiment, corpus, run, tracker)
        if results is None:
            return float("nan")
        _write(results, run, [*corpus.notes, *results.notes])
        record.status = "finished"
        record.write(run.folder)
        (run.folder / runs.CHECKPOINT).unlink(missing_ok=True)
    if not run.sweep:
        terminal.show_results(results.without_optional_protocols())
        for protocol in OPTIONAL_PROTOCOLS:
            if outcome := results.own.get(protocol):
                scores = outcome.scores(results.ordered).items()
                log.info("%s: %s.", protocol, ", ".join(f"{k} {v:.3f}" for k, v in scores))
    for note in [*results.notes, f"Run folder: {near(run.folder)}"]:
        log.info(note)
    return results.validation[objective.name(config)]


def _write(results: Results, run: RunInfo, notes: list[str]) -> None:
    from sqdl.reports.training import training_report  # loads matplotlib

    write_table(results.shares(), run.folder / runs.TEST_SHARES)
    own, *compared = (name for name in results.outcomes if name != BASELINE)
    write_table(results.samples(own), run.folder / runs.samples_file())
    for name in compared:
        write_table(results.samples(name), run.folder / runs.samples_file(name))
    for part, table in results.probabilities.items():
        write_table(table, run.folder / runs.probabilities_file(part))
    if results.ranking is not None:
        write_table(results.ranking, run.folder / "ranking.csv")
    report = training_report(results.without_optional_protocols(), run.name, notes)
    write_text(run.folder / "report.html", report)
    write_text(run.folder / runs.METRICS, json.dumps(results.metrics(), indent=2))


def _lock(folder: Path) -> Any:
    try:
        return FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise FolderTakenError(
            f"Another run is writing to {folder}. Wait, or choose another hydra.run.dir."
        ) from None


def _holds_work(folder: Path, record: runs.Record) -> bool:
    """Whether the folder has a model or checkpoint that is not this job's."""
    if not any((folder / name).exists() for name in ("model", runs.CHECKPOINT)):
        return False
    return (
        not (folder / runs.RECORD).exists() or runs.Record.read(folder).identity != record.identity
    )


def _finished_before(folder: Path, record: runs.Record) -> bool:
    if _holds_work(folder, record):
        raise FolderTakenError(
            f"{folder} holds a run with other settings or data. "
            "Choose another folder, or delete that one."
        )
    for draft in folder.glob(".*.partial*"):  # left by a kill
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
    return (folder / "model").exists() and runs.Record.read(folder).status == "finished"
