"""Sources that are tables already: data frames, Parquet and workbooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from sqdl.data.reading.columns import distinct_names
from sqdl.data.reading.header import SAMPLE_ROWS, find_header
from sqdl.data.reading.table import Table, string_series
from sqdl.errors import SqdlError

MAX_WORKBOOK_BYTES = 200_000_000


def open_polars(frame: pl.DataFrame, notes: list[str] | None = None) -> Table:
    return Table(frame.columns, lambda wanted: iter([frame[wanted]]), notes or [])


def open_pandas(frame: Any) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct_names(map(str, frame.columns))

    def convert(name: str) -> pl.Series:
        # Not `pl.from_pandas`, which needs Arrow and refuses a column of mixed types.
        column = frame.iloc[:, names.index(name)]
        cells = column.astype(object).where(column.notna(), None).tolist()
        if column.dtype.kind in "biuf":
            return pl.Series(name, cells)
        return string_series(name, [None if cell is None else str(cell) for cell in cells])

    return Table(names, lambda wanted: iter([pl.DataFrame([convert(name) for name in wanted])]))


def open_parquet(path: Path) -> Table:
    def unreadable(error: Exception) -> SqdlError:
        return SqdlError(f"{path} is not a readable Parquet file: {error}")

    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        try:
            yield from scan.select(pl.nth([names.index(n) for n in wanted])).collect_batches()
        except pl.exceptions.PolarsError as error:
            raise unreadable(error) from None

    scan = pl.scan_parquet(path, glob=False)
    try:
        names = scan.collect_schema().names()
    except pl.exceptions.PolarsError as error:
        raise unreadable(error) from None
    return Table(names, frames)


def open_workbook(path: Path, text: str | None) -> Table:
    """The first sheet that has a column of posts, or else the first with any cells."""
    import fastexcel

    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise SqdlError(
            f"{path} is a workbook of over {MAX_WORKBOOK_BYTES // 10**6} MB. "
            "Save it as CSV or Parquet, which have no limit."
        )
    tables = []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if cells.is_empty():
                continue
            header = find_header(cells.head(SAMPLE_ROWS).fill_null("").rows(), text)
            cells.columns = header.columns
            sheets = len(book.sheet_names)
            notes = header.notes + ([f"only sheet '{name}' of {sheets}"] if sheets > 1 else [])
            tables.append(open_polars(cells.slice(header.first_data_row), notes))
            if header.names_text:
                return tables[-1]
    except fastexcel.FastExcelError as error:
        raise SqdlError(
            f"{path} is not a readable workbook ({str(error).splitlines()[0]}). "
            "Unpack it if it is a zip archive, or remove its password."
        ) from None
    if not tables:
        raise SqdlError(f"{path} is empty.")
    return tables[0]
