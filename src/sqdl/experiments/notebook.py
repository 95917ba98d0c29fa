"""`sqdl.fit`: the job that `sqdl train` runs, composed in Python and given a frame."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from omegaconf import open_dict

from sqdl import runs
from sqdl.data.own_file import File
from sqdl.errors import require_choice
from sqdl.experiments.arguments import for_hydra
from sqdl.experiments.entry import hydra_errors
from sqdl.experiments.job import run_once
from sqdl.experiments.naming import describe_run
from sqdl.reports import terminal

_CHOICES = ["model", "features", "quantifier", "cleaning", "selection", "experiment", "trainer"]
_CHOICES += ["logger", "seed", "cache", "device"]


def train_from_python(
    posts: Any, overrides: Sequence[str], output: str | Path | None, settings: dict[str, Any]
) -> Path:
    of_data = [each.name for each in fields(File) if each.name not in ("path", "frame")]
    for name in settings:
        require_choice("A setting", name, [*_CHOICES, *of_data])
    chosen = [f"{name}={settings[name]}" for name in _CHOICES if settings.get(name) is not None]
    folder = Path(output or f"outputs/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}").expanduser().resolve()
    config = _compose(for_hydra(["data=file", *chosen, *overrides]))
    is_path = isinstance(posts, str | os.PathLike)
    with open_dict(config):
        about = config.pop("hydra")
        given = {name: settings[name] for name in of_data if name in settings}
        config.data.update(given | {"path": str(posts) if is_path else None})
    about.runtime.output_dir = str(folder)
    run = describe_run(config, about)
    run.typed.extend(f"data.{name}" for name, value in given.items() if value is not None)
    with _own_messages_only():
        record = runs.Record(run.name, config=run.config)
        run_once(config, dict(about.runtime.choices), run, record, None if is_path else posts)
    return folder


@contextmanager
def _own_messages_only() -> Iterator[None]:
    """Show what the command shows, and leave the caller's logging as it was."""
    chatty = logging.getLogger("pytorch_lightning.utilities.rank_zero")
    chatty.disabled, was_disabled = True, chatty.disabled
    own = logging.getLogger("sqdl")
    level, handlers, propagate = own.level, list(own.handlers), own.propagate
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        own.setLevel(logging.INFO)
        own.handlers, own.propagate = [terminal.MESSAGES], False
        try:
            yield
        finally:
            own.setLevel(level)
            own.handlers, own.propagate, chatty.disabled = handlers, propagate, was_disabled


def _compose(overrides: list[str]) -> Any:
    """The caller may be inside a Hydra application of its own, which is put back afterwards."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with (
            hydra_errors(overrides),
            hydra.initialize_config_module("sqdl.conf", version_base="1.3"),
        ):
            return hydra.compose("train", overrides, return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = theirs
