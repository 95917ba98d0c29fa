"""JSON, JSON Lines and lists of dicts, among them responses of the X API."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from sqdl.data.reading.columns import distinct_names, text_column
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


def open_json(file: TextFile, text: str | None) -> Table:
    with file.open() as stream:
        lines = filter(str.strip, iter(lambda: stream.readline(MAX_JSON_CHARS + 1), ""))
        first, second = next(lines), next(lines, "")
        if second and _line_value(first) is not _INVALID:
            return open_records(lambda: _posts(_line_values(file), text), file.notes)
    with file.open() as stream:
        document = stream.read(MAX_JSON_CHARS + 1)
    if len(document) > MAX_JSON_CHARS:
        raise SqdlError(
            f"{file.path} is one JSON document of over {MAX_JSON_CHARS:,} characters. "
            "Save it as JSON Lines or Parquet, which have no limit."
        )
    try:
        value = _decode(document)
    except (ValueError, RecursionError) as error:
        raise SqdlError(f"{file.path} is not valid JSON: {error}.") from None
    return open_records(
        lambda: _posts(value if isinstance(value, list) else [value], text), file.notes
    )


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


def _line_values(file: TextFile) -> Iterator[Any]:
    with file.open() as stream:
        yield from map(_line_value, filter(str.strip, stream))


def _line_value(line: str) -> Any:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        return _INVALID


def _posts(values: Iterable[Any], text: str | None) -> Iterator[Record]:
    """The posts in JSON values: each value itself, or what it wraps."""
    for value in values:
        if not isinstance(value, dict):
            is_page = isinstance(value, list) and all(isinstance(item, dict) for item in value)
            yield from _posts(value, text) if is_page else [_record(value)]
        elif isinstance(value.get(text or "text"), str) or (inner := _unwrap(value, text)) is None:
            yield _with_whole_text(value)
        else:
            yield from _posts(inner if isinstance(inner, list) else [inner], text)


def _unwrap(value: Record, text: str | None) -> Any:
    """The content of a page of results or of a table stored by column; None for a post."""
    nested = {key: item for key, item in value.items() if isinstance(item, list | dict)}
    if not nested:
        return None
    if "columns" in nested and "data" in nested:  # pandas' `split`
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    for key in ("data", "statuses", "tweets", "tweet", "posts", "results", "items", "records"):
        if key in nested and not text_column([k for k in value if k not in nested], text):
            return nested[key]
    if isinstance(meta := value.get("meta"), dict) and meta.get("result_count") == "0":
        return []
    columns = [list(item.values()) if isinstance(item, dict) else item for item in nested.values()]
    if len(nested) == len(value) and len(set(map(len, columns))) == 1:
        if len(value) == 1 and any(isinstance(cell, dict) for cell in columns[0]):
            return columns[0]
        if text_column(list(value), text) or all(
            isinstance(item, list) or all(map(str.isdigit, item)) for item in nested.values()
        ):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _with_whole_text(post: Record) -> Record:
    """X cuts `text` short and keeps the whole of a long post in another field."""
    for holder, key in (("note_tweet", "text"), ("extended_tweet", "full_text")):
        if isinstance(long_form := post.get(holder), dict) and long_form.get(key):
            return {**post, "full_text" if "full_text" in post else "text": long_form[key]}
    return post


def _record(item: Any) -> Record:
    if isinstance(item, list | tuple):
        return dict(zip(distinct_names([""] * len(item)), item, strict=True))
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
