"""CSV, TSV and plain text.

The standard library's parser is used because it alone reports a stray quote: Polars and Arrow
take one as the start of a cell and swallow the rows that follow.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest

import polars as pl

from sqdl.data.reading.columns import text_column
from sqdl.data.reading.decoding import MAX_LINE_CHARS, TextFile
from sqdl.data.reading.header import SAMPLE_ROWS, Header, find_header
from sqdl.data.reading.table import FAULT, SHORT, Table, batches, string_series

_DELIMITERS = ",\t;|"

Row = list[str]


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    padded: bool = False  # a space follows each delimiter
    width: int = 0  # 0 until the header is known

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Parse as CSV, but read a line on its own where its quotes are not CSV quoting."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
        unread = iter(lines)
        held: list[str] = []

        def remembered(again: list[str]) -> Iterator[str]:
            size = 0
            for line in chain(again, unread):
                size = size + len(line) if held else len(line)
                held.append(line)
                if size > MAX_LINE_CHARS:  # a quote that is still open is a stray one
                    raise csv.Error
                yield line

        again: list[str] = []
        while True:
            try:
                for row in self._reader(remembered(again), strict=True):
                    if len(held) > 1 and self._are_whole_rows(held):
                        raise csv.Error
                    held.clear()
                    yield row
                return
            except csv.Error:
                # A quote opened by a line in between would fail at the same last line, so only
                # that one is parsed again. Starting anew from each would take quadratic time.
                again = held[1:][-1:]
                yield self._parse_literally(held[0].rstrip("\n"))
                yield from map(self._parse_alone, held[1:-1])
                held.clear()

    def _reader(
        self, lines: Iterable[str], strict: bool = False, escape: str | None = None
    ) -> Iterator[Row]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.padded,
            strict=strict,
            escapechar=escape,
        )

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Two stray quotes can pair up. Posts hold commas, so only tabs give that away."""
        tabs = min(lines[0].count("\t"), lines[-1].count("\t"))
        return self.delimiter == "\t" and tabs >= max(self.width - 1, 1)

    def _parse_alone(self, line: str) -> Row:
        try:
            return next(self._reader([line], strict=True))
        except csv.Error:
            return self._parse_literally(line.rstrip("\n"))

    def _parse_literally(self, line: str) -> Row:
        literal = [
            cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
            for cell in line.split(self.delimiter)
        ]
        if len(literal) > self.width > 1:
            # Some delimiters are inside quoted cells whose own quotes are escaped or bare.
            lenient = next(self._reader([line], escape="\\"))
            if len(lenient) == self.width:
                return lenient
        return literal


def open_delimited(file: TextFile, text: str | None, may_be_plain: bool) -> Table:
    lines = next(batches(islice(file.lines(), SAMPLE_ROWS), len))
    declared = lines[0].strip('"\n').removeprefix("sep=") if "sep=" in lines[0][:5] else ""
    if declared:
        lines[0] = "\n"
    layouts = [_Layout.of(lines, mark, text) for mark in declared[:1] or _DELIMITERS]
    layout = max(layouts, key=lambda layout: layout.merit)
    if may_be_plain and not layout.is_table:
        return _open_plain(file)
    header = layout.header
    text_is_last = [text_column(header.columns, text)] == header.columns[-1:]

    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        rows = islice(layout.dialect.rows(file.lines()), header.first_data_row, None)
        filled = (row for row in rows if len(row) > 1 or "".join(row).strip())
        for batch in batches(filled, lambda row: len("".join(row)) + 8 * len(row)):
            yield _frame(batch, layout, wanted, text_is_last)

    notes = file.notes + ([] if declared else header.notes)
    return Table(header.columns, frames, notes, may_lack_header=True)


@dataclass(frozen=True)
class _Layout:
    """The first lines of a file as one delimiter splits them."""

    dialect: _Dialect
    header: Header
    header_cells: Row
    regularity: float  # the share of rows as wide as the header

    @classmethod
    def of(cls, lines: list[str], delimiter: str, text: str | None) -> "_Layout":
        rows = list(_Dialect(delimiter).rows(lines))
        header = find_header(rows, text)
        top = rows[max(header.first_data_row - 1, 0)]
        padded = len(top) > 1 and all(cell.startswith(" ") for cell in top[1:])
        dialect = _Dialect(delimiter, padded, len(header.columns))
        rows = list(dialect.rows(lines))  # again, now that the header tells how quotes pair up
        header = find_header(rows, text)
        width = len(header.columns)
        data = [row for row in rows[header.first_data_row :] if row]
        # A trailing delimiter, on this row or on the header, does not count.
        regular = sum(
            len(row) - (row[-1] == "") == width - (top[-1:] == [""]) or len(row) == width
            for row in data
        )
        return cls(replace(dialect, width=width), header, top, regular / max(len(data), 1))

    @cached_property
    def named_width(self) -> int:
        """The width without the empty cell that a trailing delimiter makes."""
        return self.dialect.width - (self.header_cells[-1:] == [""])

    @property
    def merit(self) -> tuple[bool, float, int]:
        width = self.dialect.width
        return self.header.names_text, self.regularity if width > 1 else -1, width

    @property
    def is_table(self) -> bool:
        """Prose has a space after its commas, and not the same number on every line."""
        if self.dialect.width == 1:
            return False
        prose = any(cell.startswith(" ") for cell in self.header_cells)
        if self.header.names_text:
            return self.regularity >= 0.5 or not prose
        if self.dialect.delimiter == "\t":
            return self.regularity >= 0.5
        return self.regularity >= 0.9 and not prose


def _frame(rows: list[Row], layout: _Layout, wanted: list[str], text_is_last: bool) -> pl.DataFrame:
    names, width = layout.header.columns, layout.dialect.width
    faults: dict[int, str] = {}
    if layout.header.first_data_row and layout.header_cells in rows:
        faults = {i: "repeated header" for i, row in enumerate(rows) if row == layout.header_cells}
    if max(map(len, rows)) > width:
        for index, row in enumerate(rows):
            if "".join(row[width:]).strip():
                if text_is_last:
                    row[width - 1] = layout.dialect.delimiter.join(row[width - 1 :])
                else:
                    faults[index] = "more fields than the header"
            del row[width:]
    cells = dict(zip(names, zip_longest(*rows), strict=False))
    absent = [None] * len(rows)
    series = [string_series(name, cells.get(name, absent)) for name in wanted]
    if min(map(len, rows)) < layout.named_width:
        series.append(pl.Series(SHORT, [len(row) < layout.named_width for row in rows]))
    if faults:
        series.append(string_series(FAULT, [faults.get(index) for index in range(len(rows))]))
    return pl.DataFrame(series)


def _open_plain(file: TextFile) -> Table:
    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        for lines in batches(file.lines(), len):
            yield string_series("text", lines).str.strip_suffix("\n").to_frame()

    return Table(["text"], frames, file.notes)
