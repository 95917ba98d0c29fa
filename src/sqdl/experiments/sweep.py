"""The start of a run, and the start and the end of a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from sqdl import runs
from sqdl.errors import SqdlError
from sqdl.evaluation.comparison import rank
from sqdl.experiments.checking import conformed
from sqdl.experiments.entry import PastHydra
from sqdl.files import write_text
from sqdl.reports import terminal
from sqdl.reports.comparison import comparison_tables


class SweepSummary(Callback):
    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        """Hydra starts its log in the folder before the job can look at it."""
        with _stopping():
            runs.require_own_folder(Path(str(config.hydra.run.dir)))

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        """Tell the jobs, wherever they run, which settings vary: those name them."""
        with _stopping():
            conformed(config.get("objective", ""), str, "objective")
            conformed(config.summary.rank_by, str, "summary.rank_by")
            if not OmegaConf.is_list(config.summary.show):
                raise SqdlError("summary.show must be a list, such as [test/f1].")
        params = config.hydra.sweeper.get("params") or {}
        overrides = [
            *(f"{key}={value}" for key, value in params.items()),
            *config.hydra.overrides.task,
        ]
        sweeps = {
            override.key_or_group: override.is_sweep_override()
            for override in OverridesParser.create().parse_overrides(overrides)
        }
        varied = [key for key, swept in sweeps.items() if swept]
        folder = Path(config.hydra.sweep.dir)
        write_text(folder / "varied.txt", "\n".join(varied))
        terminal.say(f"Sweep folder: {folder}")

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        records = {run: runs.Record.read(run) for run in runs.find_runs(folder)}
        for refusal in folder.glob(f"*/{runs.REFUSAL}"):
            message = refusal.read_text(encoding="utf-8")
            records[refusal.parent] = runs.Record(refusal.parent.name, "failed", message)
        finished = [run for run, record in records.items() if record.status == "finished"]
        with _stopping():
            rankings = rank(finished, config.summary.rank_by)
            for table in comparison_tables(rankings, list(config.summary.show)):
                terminal.show(table)
        failed = {run: r for run, r in records.items() if r.status in ("failed", "started")}
        for run, record in failed.items():
            cause = record.message or "It was interrupted."
            terminal.say(f"Failed: {record.name}: {cause}\n  See {run / 'train.log'}")
        skipped = len(records) - len(finished) - len(failed)
        terminal.say(f"{len(finished)} finished, {skipped} skipped, {len(failed)} failed.")
        if failed:
            terminal.say(f"To run only what has not finished, add hydra.sweep.dir={folder}")
        if failed or not finished:
            raise SystemExit(1)


@contextmanager
def _stopping() -> Iterator[None]:
    """Hydra turns a callback's Exception into a warning, and goes on."""
    try:
        yield
    except SqdlError as error:
        raise PastHydra(error) from None
