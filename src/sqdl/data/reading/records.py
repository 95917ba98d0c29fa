"""JSON, JSON Lines and lists of dicts, among them responses of the X API."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from sqdl.data.reading.columns import find_column
from sqdl.data.reading.decoding import TextFile
from sqdl.data.reading.table import FAULT, Table, batches, string_series
from sqdl.errors import SqdlError

MAX_JSON_CHARS = 256_000_000
_RECORDS_THAT_NAME_COLUMNS = 10_000

Record = dict[Any, Any]

_INVALID = {FAULT: "not valid JSON"}

# Numbers stay as written: they become strings anyway, and a long id keeps its digits.
_decode = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
).decode


def open_json(file: TextFile) -> Table:
    with file.open() as stream:
        lines = iter(lambda: stream.readline(MAX_JSON_CHARS + 1), "")
        first = next(line for line in lines if line.strip())
        if len(first) <= MAX_JSON_CHARS and _line_value(first) is not _INVALID:
            return open_records(lambda: _line_records(file), file.notes)
        document = first + stream.read(MAX_JSON_CHARS + 1 - len(first))
    if len(document) > MAX_JSON_CHARS:
        raise SqdlError(
            f"{file.path} is one JSON document of over {MAX_JSON_CHARS:,} characters. "
            "Save it as JSON Lines or Parquet, which have no limit."
        )
    try:
        value = _decode(document)
    except (ValueError, RecursionError) as error:
        raise SqdlError(f"{file.path} is not valid JSON: {error}.") from None
    return open_records(lambda: _posts(value), file.notes)


def open_list(items: Iterable[Any]) -> Table:
    return open_records(lambda: map(_record, items), [])


def open_records(records: Callable[[], Iterable[Record]], notes: list[str]) -> Table:
    paths: dict[tuple[Any, ...], None] = {}
    for record in islice(records(), _RECORDS_THAT_NAME_COLUMNS):
        paths.update(dict.fromkeys(_paths(record)))
    columns = {".".join(map(str, path)): path for path in paths if path != (FAULT,)}

    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        for batch in batches(records()):
            yield pl.DataFrame(
                string_series(name, _cells(batch, columns.get(name, (name,))))
                for name in [*wanted, FAULT]
            )

    return Table(list(columns), frames, notes)


def _line_records(file: TextFile) -> Iterator[Record]:
    with file.open() as stream:
        yield from chain.from_iterable(_posts(_line_value(line)) for line in stream if line.strip())


def _line_value(line: str) -> Any:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        return _INVALID


def _posts(value: Any) -> Iterator[Record]:
    """The posts in a JSON value: itself, its items, or what it wraps."""
    if isinstance(value, list):
        for item in value:
            yield from _posts(item)
    elif not isinstance(value, dict):
        yield _record(value)
    elif isinstance(value.get("text"), str) or (inner := _unwrap(value)) is None:
        yield _record(_with_whole_text(value))
    else:
        yield from _posts(inner)


def _unwrap(value: Record) -> Any:
    """The content of a page of results or of a table stored by column; None for a post."""
    nested = {key: item for key, item in value.items() if isinstance(item, list | dict)}
    if not nested:
        return None
    if "columns" in nested and "data" in nested:  # pandas' `split`
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    for key in ("data", "statuses", "tweets", "tweet", "posts", "results", "items", "records"):
        if key in nested and (len(value) == 1 or not _has_text(value)):
            return nested[key]
    if isinstance(meta := value.get("meta"), dict) and meta.get("result_count") == "0":
        return []
    columns = [list(item.values()) if isinstance(item, dict) else item for item in nested.values()]
    if len(nested) == len(value) and len(set(map(len, columns))) == 1:
        if len(value) == 1 and any(isinstance(cell, dict) for cell in columns[0]):
            return columns[0]
        if find_column(list(value), "text") or all(
            isinstance(item, list) or all(map(str.isdigit, item)) for item in nested.values()
        ):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _has_text(value: Record) -> bool:
    return bool(find_column([key for key in value if isinstance(value[key], str)], "text"))


def _with_whole_text(post: Record) -> Record:
    """X cuts `text` short and keeps the whole of a long post in another field."""
    for holder, key in (("note_tweet", "text"), ("extended_tweet", "full_text")):
        if isinstance(long_form := post.get(holder), dict) and long_form.get(key):
            return {**post, "text": long_form[key]}
    return post


def _record(item: Any) -> Record:
    return item if isinstance(item, dict) else {"text": item}


def _paths(record: Record, above: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) < 2:
            yield from _paths(value, (*above, key))
        else:
            yield (*above, key)


def _cells(records: list[Record], path: tuple[Any, ...]) -> list[str | None]:
    cells: list[Any] = records
    for key in path:
        cells = [cell.get(key) if isinstance(cell, dict) else None for cell in cells]
    return [cell if cell is None or isinstance(cell, str) else _spell(cell) for cell in cells]


def _spell(value: object) -> str | None:
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return None if value != value else str(value).removesuffix(".0")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
