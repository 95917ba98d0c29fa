"""The record in a run folder of what was run and how it ended."""

import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from sqdl.errors import SqdlError
from sqdl.files import write_text

RECORD = "run.json"
METRICS = "metrics.json"
TEST_SHARES = "test_shares.csv"
REFUSAL = "refused.txt"  # why a sweep's job failed in a folder that an earlier run still owns
CHECKPOINT = "last.ckpt"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunInfo:
    folder: Path
    name: str = "run"
    sweep: str | None = None
    config: dict[str, Any] = field(default_factory=dict)  # flat, with dotted keys


@dataclass
class Record:
    name: str
    status: Literal["started", "finished", "failed", "skipped"] = "started"
    message: str = ""
    identity: str = ""  # equal for runs with the same settings and data
    test_data: str = ""  # equal for runs with the same test posts and protocols
    config: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT_VERSION

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, json.dumps(asdict(self), indent=2))

    @classmethod
    def read(cls, folder: Path) -> "Record":
        content = _read_json(folder / RECORD)
        if content.get("format", 0) > FORMAT_VERSION:
            raise SqdlError(f"{folder} was written by a newer sqdl. Upgrade sqdl to read it.")
        return cls(**content)


def read_metrics(folder: Path) -> dict[str, float]:
    return _read_json(folder / METRICS)


def find_runs(folder: Path) -> list[Path]:
    return sorted(record.parent for record in folder.rglob(RECORD))


def finished_runs(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise SqdlError(f"{folder} is not a folder. Give the folders that training wrote.")
    found = list(dict.fromkeys(run for folder in folders for run in find_runs(folder)))
    finished = [run for run in found if Record.read(run).status == "finished"]
    if not finished:
        raise SqdlError(
            f"There is no finished run in {', '.join(map(str, folders))}. Train one first."
        )
    if len(finished) < len(found):
        logging.getLogger(__name__).warning(
            "Left out %d runs that did not finish.", len(found) - len(finished)
        )
    return finished


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise SqdlError(f"{path} is missing or damaged. Remove that run's folder.") from error
