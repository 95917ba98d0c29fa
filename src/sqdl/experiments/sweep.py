"""The start and the end of a sweep."""

from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from sqdl import runs
from sqdl.evaluation.comparison import rank
from sqdl.files import write_text
from sqdl.reports import terminal
from sqdl.reports.comparison import ranking_table


class SweepSummary(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        """Tell the jobs, wherever they run, which settings vary: those name them."""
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
        for ranking in rank(finished, config.summary.rank_by):
            terminal.show(ranking_table(ranking, list(config.summary.show)))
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
