"""Hyperparameter search with Optuna. Hydra's own Optuna sweeper is tied to Optuna 2."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

from sqdl.errors import SqdlError, require_range

if TYPE_CHECKING:  # Hydra imports every plugin at each start
    import optuna


class OptunaSearch(Sweeper):
    """Minimises the value that jobs return, `parallel` jobs at a time."""

    def __init__(self, trials: int, parallel: int, seed: int, params: dict[str, str] | None):
        require_range("hydra.sweeper.trials", trials, 1)
        require_range("hydra.sweeper.parallel", parallel, 1)
        self.trials, self.parallel, self.seed, self.params = trials, parallel, seed, params or {}

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.config, self.hydra_context = config, hydra_context
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> None:
        import optuna

        assert self.launcher is not None and self.hydra_context is not None
        parser = OverridesParser.create(self.hydra_context.config_loader)
        parsed = parser.parse_overrides([*(f"{k}={v}" for k, v in self.params.items()), *arguments])
        overrides = {override.get_key_element(): override for override in parsed}
        if not any(override.is_sweep_override() for override in overrides.values()):
            raise SqdlError("Nothing to search. Add a range, such as 'model.C=interval(0.1,10)'.")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # Seeded, so a search that is run again proposes the jobs that it has already finished.
        sampler = optuna.samplers.TPESampler(seed=self.seed, constant_liar=True)
        study = optuna.create_study(sampler=sampler, direction="minimize")
        for start in range(0, self.trials, self.parallel):
            trials = [study.ask() for _ in range(min(self.parallel, self.trials - start))]
            jobs = [
                tuple(_choose(trial, override) for override in overrides.values())
                for trial in trials
            ]
            distinct: list[Sequence[str]] = list(dict.fromkeys(jobs))  # twins would share a folder
            self.validate_batch_is_legal(distinct)
            returns = self.launcher.launch(distinct, initial_job_idx=start)
            for trial, job in zip(trials, jobs, strict=True):
                error = returns[distinct.index(job)].return_value
                if math.isfinite(error):
                    study.tell(trial, error)
                else:
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)


def _choose(trial: "optuna.Trial", override: Override) -> str:
    key, space = override.get_key_element(), override.value()
    if not override.is_sweep_override():
        return f"{key}={override.get_value_element_as_str()}"
    if not isinstance(space, IntervalSweep):
        return f"{key}={trial.suggest_categorical(key, list(override.sweep_string_iterator()))}"
    assert space.start is not None and space.end is not None
    log = "log" in space.tags
    if isinstance(space.start, int) and isinstance(space.end, int):
        return f"{key}={trial.suggest_int(key, space.start, space.end, log=log)}"
    return f"{key}={float(f'{trial.suggest_float(key, space.start, space.end, log=log):.4g}')}"
