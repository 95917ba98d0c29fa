"""Names for runs and for the folders of a sweep."""

import hashlib
import re
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sqdl.experiments.arguments import restore_labels
from sqdl.runs import RunInfo

_GROUPS = ["data", "features", "model", "quantifier", "cleaning", "selection"]


def job_folder(overrides: Any) -> str:
    """The same for the same job, wherever it comes in a sweep, so that a rerun finds it."""
    own = sorted(
        override
        for override in overrides
        if not override.lstrip("+").startswith(("logger", "summary", "objective"))
    )
    values = "-".join(Path(override.partition("=")[2]).name for override in own)
    slug = re.sub(r"[^\w.-]+", "_", values)[:60].strip("._-")
    return f"{slug}-{hashlib.sha256(repr(own).encode()).hexdigest()[:6]}".lstrip("-")


def describe_run(config: DictConfig, hydra: Any) -> RunInfo:
    restore_labels(config)
    choices = hydra.runtime.choices
    overrides = [override.lstrip("+") for override in hydra.overrides.task]
    typed = [override.partition("=")[0] for override in overrides]
    flat = {group: choices[group] for group in _GROUPS if choices.get(group)}
    flat |= _flatten(OmegaConf.to_container(config, resolve=True))
    # An optional protocol that is off is left out, so that runs from before it existed match.
    flat = {k: v for k, v in flat.items() if v is not None or not k.startswith("evaluation.")}
    folder = Path(hydra.runtime.output_dir)
    if hydra.mode != RunMode.MULTIRUN:
        name = " ".join(f"{group}={choices[group]}" for group in _GROUPS[:4])
        return RunInfo(folder, name, None, flat, typed)
    varied = (folder.parent / "varied.txt").read_text(encoding="utf-8").split()
    name = " ".join(override for override in overrides if override.partition("=")[0] in varied)
    name = name or " ".join(overrides) or "defaults"
    return RunInfo(folder, name, folder.parent.name, flat, typed)


def _flatten(node: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in node.items():
        if key == "cleaning" and prefix:  # a copy of the top-level node
            continue
        flat |= (
            _flatten(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat
