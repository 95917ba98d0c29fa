"""Find the header among the first rows of a delimited file or a worksheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqdl.data.reading.columns import distinct_names, text_column

SAMPLE_ROWS = 100

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    columns: list[str]
    first_data_row: int
    names_text: bool  # whether the column of posts is among its names

    @property
    def notes(self) -> list[str]:
        above = self.first_data_row - 1
        return [f"rows above the header left out: {above}"] if above > 0 else []


def find_header(rows: Sequence[Row], text: str | None) -> Header:
    """A file counts as having no header only when the user asks for `column_N`."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    named = [
        index
        for index, row in enumerate(rows)
        if text_column(row, text) and _only_titles(filled[:index], filled[index])
    ]
    if named:
        fullest = max(filled[index] for index in named)
        index = next(index for index in named if 2 * filled[index] >= fullest)
        return Header(distinct_names(rows[index]), index + 1, names_text=True)
    if text and re.fullmatch(r"column_\d+", text):
        widths = [len(row) for row in rows if row]
        return Header(
            distinct_names([""] * max(widths, key=widths.count, default=0)), 0, names_text=False
        )
    index = next(index for index, count in enumerate(filled) if 2 * count >= max(filled))
    return Header(distinct_names(rows[index]), index + 1, names_text=False)


def _only_titles(filled_above: list[int], filled: int) -> bool:
    """Whether the rows above are too sparse to be data, in which `tweet` may be a value."""
    set_apart = len(filled_above) <= 10 and filled_above[-1:] == [0]
    return all(2 * n <= filled or (set_apart and n <= 2) for n in filled_above)
