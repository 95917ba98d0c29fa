"""The files of posts in a folder, apart from what sqdl itself wrote there."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.sources import DATA_SUFFIXES, FORMATS, open_source
from sqdl.data.reading.table import Table, trimmed
from sqdl.data.reading.unpacking import format_suffix, is_clutter
from sqdl.errors import SqdlError

_SHEET = "an audit sheet"
_OWN_COLUMNS = {
    "predictions": {"row", "predicted"},
    _SHEET: {"row", "text", "label"},
    "shares": {"class", "share", "low", "high"},
    "contrasts": {"against", "difference", "low", "high"},
}
_OF_A_RUN = ["run.json", "model", "logs", "wandb", "ranking.csv", "test_shares.csv"]

log = logging.getLogger(__name__)


def expand_paths(paths: Iterable[str | Path], other_inputs: Iterable[Path] = ()) -> list[Path]:
    """Files as given, and for a folder the files of posts below it, sorted. None comes twice."""
    files: dict[Path, Path] = {}
    others = {path.resolve() for path in other_inputs}
    for path in (Path(path).expanduser() for path in paths):
        for file in _posts_below(path, others) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def holds_labels(path: Path) -> bool:
    """Whether a file is an audit sheet in which someone has filled in a label."""
    table = _peek(path)
    if table is None or _own_kind(table) != _SHEET:
        return False
    label = next(name for name in table.columns if name.lower() == "label")
    return any(trimmed(frame[label]).count() for frame in table.frames([label]))


def _posts_below(folder: Path, others: set[Path]) -> list[Path]:
    records = [file for file in folder.rglob("run.json") if file.with_name("config.yaml").exists()]
    of_runs = {record.with_name(name) for record in records for name in _OF_A_RUN}
    found = []
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or format_suffix(file) not in (*DATA_SUFFIXES, ".zip"):
            continue
        if is_clutter(file.relative_to(folder)) or not of_runs.isdisjoint([file, *file.parents]):
            continue
        if file.resolve() in others:
            log.warning("Left out %s: this command reads it for another purpose.", file)
        elif (table := _peek(file)) and (kind := _own_kind(table)):
            log.warning("Left out %s: it holds %s. Name the file itself to read it.", file, kind)
        else:
            found.append(file)
    if not found:
        raise SqdlError(f"The folder {folder} holds no {FORMATS} file of posts.")
    return found


def _peek(path: Path) -> Table | None:
    """sqdl's column names are ASCII, so they survive any encoding that a spreadsheet chose."""
    for encoding in (None, "utf-8"):
        with suppress(SqdlError):
            return open_source(path, ReadOptions(encoding=encoding))
    return None


def _own_kind(table: Table) -> str | None:
    names = {name.lower() for name in table.columns}
    if any(name.startswith(("test/", "val/")) for name in names):
        return "metrics"
    return next((kind for kind, columns in _OWN_COLUMNS.items() if columns <= names), None)
