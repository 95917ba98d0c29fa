"""Choose the format of a source."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from sqdl.data.reading.decoding import TextFile
from sqdl.data.reading.delimited import open_delimited
from sqdl.data.reading.frames import open_pandas, open_parquet, open_polars, open_workbook
from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.records import open_json, open_list
from sqdl.data.reading.table import FAULT, Table, as_text
from sqdl.errors import SqdlError

_DELIMITED = (".csv", ".tsv", ".tab")
_JSON = (".json", ".jsonl", ".ndjson")
_DATA_SUFFIXES = (*_DELIMITED, *_JSON, ".txt", ".parquet", ".pq", ".xlsx", ".xls", ".ods")
_FORMATS = "CSV, TSV, JSON Lines, JSON, Parquet, Excel or plain text"


def open_source(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), options)
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if hasattr(source, "to_frame"):  # a Series is the posts, whatever its name
        source = source.to_frame(options.text or "text")
    if isinstance(source, pl.DataFrame):
        return open_polars(source)
    if hasattr(source, "iloc"):
        return open_pandas(source)
    if isinstance(source, Iterable) and not isinstance(source, dict | bytes):
        return open_list(list(source))
    raise SqdlError(
        f"Cannot read posts from a {type(source).__name__}. "
        "Give a path, a pandas or Polars frame, or a list of strings or dicts."
    )


def read_table(path: Any) -> pl.DataFrame:
    """Every column of a small file or frame as strings, with null for an empty cell."""
    table = open_source(path, ReadOptions())
    empty = pl.DataFrame(schema=dict.fromkeys([*table.columns, FAULT], pl.String))
    frames = [pl.DataFrame(list(map(as_text, frame))) for frame in table.frames(table.columns)]
    whole = pl.concat([empty, *frames], how="diagonal")
    faults = whole[FAULT]
    if (rows := faults.is_not_null().arg_true()).len():
        raise SqdlError(f"Correct data row {rows[0] + 1} of {path}: {faults[rows[0]]}.")
    return whole[table.columns].select(pl.all().replace("", None))


def expand_paths(paths: Iterable[str | Path]) -> list[Path]:
    """Files as given, and for a folder the data files below it, sorted."""
    files = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.is_dir():
            files.append(path)
            continue
        found = sorted(
            file
            for file in path.rglob("*")
            if file.is_file()
            and _suffix(file) in _DATA_SUFFIXES
            # Spark's `_SUCCESS`, hidden files and Excel's lock files are not data.
            and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
        )
        if not found:
            raise SqdlError(f"The folder {path} holds no {_FORMATS} file.")
        files += found
    return files


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_file(path: Path, options: ReadOptions) -> Table:
    try:
        if path.exists() and not path.is_file():
            raise SqdlError(f"{path} is a folder or a pipe. Name a file.")
        with path.open("rb") as raw:
            magic = raw.read(4)
    except OSError as error:
        raise SqdlError(f"Cannot open {path}: {error.strerror}.") from None
    if magic == b"PAR1":
        return open_parquet(path)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return open_workbook(path, options.text)
    file = TextFile(path, options)
    with file.open() as stream:
        start = stream.read(1 << 16).lstrip()
    if not start:
        raise SqdlError(f"{path} is empty.")
    if "\0" in start[:2] or start.startswith("%PDF") or start.count("\0") > len(start) / 3:
        raise SqdlError(
            f"{path} is not {_FORMATS}. If it is UTF-16 text without a byte-order mark, "
            f"add {options.spell('encoding', 'utf-16-le')}."
        )
    if _suffix(path) in _JSON or re.match(r'(\[\s*)?\{\s*"', start):
        return open_json(file, options.text)
    return open_delimited(file, options.text, may_be_plain=_suffix(path) not in _DELIMITED)
