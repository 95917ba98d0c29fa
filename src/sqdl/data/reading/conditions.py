"""Keep the rows that meet a condition such as `lang=en` or `followers>100`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import polars as pl

from sqdl.data.reading.labels import label_key
from sqdl.data.reading.numbers import NumberParser, parse_numbers
from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.table import WholeColumn, trimmed
from sqdl.data.reading.times import TimeParser
from sqdl.errors import SqdlError

_COMPARISONS = {
    **{"!=": operator.ne, "==": operator.eq, ">=": operator.ge, "<=": operator.le},
    **{"=": operator.eq, ">": operator.gt, "<": operator.lt},
}
_FORM = re.compile(rf"([^=<>!]+?)\s*({'|'.join(_COMPARISONS)})\s*(?![\s=<>])(.*)", re.DOTALL)
_EXACT_DIGITS = 15  # a longer number is an id, which a float would round


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, written: str, options: ReadOptions) -> "Condition":
        if not (match := _FORM.fullmatch(str(written).strip())):
            raise SqdlError(
                f"'{written}' is not a condition. Give a column, one of = != > >= < <=, and a "
                f"value, in quotes, as in {options.spell('where', 'followers>100')}."
            )
        return cls(match[1], match[2], re.sub(r"""^(["'])(.*)\1$""", r"\2", match[3]))

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def test(
        self, whole_column: WholeColumn, options: ReadOptions
    ) -> Callable[[pl.Series], pl.Series]:
        """A function from cells to whether they meet it; null where they cannot be compared."""
        compare, value = _COMPARISONS[self.sign], pl.Series([self.value])
        is_ordering = compare not in (operator.eq, operator.ne)
        number = parse_numbers(value)[0]
        parse: Callable[[pl.Series], pl.Series]
        if number is not None and (is_ordering or len(self.value) <= _EXACT_DIGITS):
            bound, parse = number, NumberParser(self.column, whole_column)
        elif number is None and (time := _time(value, whole_column, options)):
            times = TimeParser(options, whole_column)
            if ":" in self.value:
                bound, parse = time, lambda cells: times(trimmed(cells))
            else:  # a date stands for its whole day
                bound, parse = time.date(), lambda cells: times(trimmed(cells)).dt.date()
        elif is_ordering:
            raise SqdlError(
                f"The condition '{self}' needs a number, or a time such as 2026-03-14 or "
                "2026-03-14T15:30. Compare text with = or !=."
            )
        else:
            bound, parse = _keys(value)[0], _keys
        if is_ordering:
            return lambda cells: compare(parse(cells), bound)
        return lambda cells: compare(parse(cells), bound).fill_null(compare is operator.ne)


def _time(value: pl.Series, whole_column: WholeColumn, options: ReadOptions) -> datetime | None:
    """`03/04/2026` has its day where the column has it."""
    return TimeParser(options, lambda: chain([value], whole_column()))(value)[0]


def _keys(cells: pl.Series) -> pl.Series:
    return pl.select(label_key(pl.lit(trimmed(cells).fill_null("")))).to_series()
