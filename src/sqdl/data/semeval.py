"""The SemEval Task 4 files: tab-separated with no quoting, and escaped in several ways."""

import re
from dataclasses import dataclass, field

import polars as pl

from sqdl.data.corpus import Dataset
from sqdl.data.download import fetch
from sqdl.errors import SqdlError

_RECORD_START = re.compile(r"\n(?=\d+\t)")  # any other line break lies inside a tweet
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


@dataclass(kw_only=True)
class SemEval(Dataset):
    train: list[str]
    test: list[str]
    english: list[str] = field(default_factory=list)
    topics: bool = False
    test_labels: str | None = None  # where the gold labels are a file of their own

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        keys = ["id", "group"] if self.topics else ["id"]
        train, test = (
            pl.concat(_read_file(name, [*keys, "label", "text"]) for name in names)
            for names in (self.train, self.test)
        )
        if self.from_english and self.english:
            english = pl.concat(_read_file(name, [*keys, "label", "text"]) for name in self.english)
            train = pl.concat(
                [english.with_columns(validation=False), train.with_columns(validation=True)]
            )
            self.notes.append("The classifier learns from English posts; the others calibrate it.")
        if self.test_labels:
            texts = test.select("id", "text").unique("id", keep="first")
            test = _read_file(self.test_labels, [*keys, "label"]).join(
                texts, "id", "left", maintain_order="left"
            )
        # The official test sets are scored with their repeats.
        repeated = ~pl.struct(pl.all()).is_first_distinct()
        train = self.skip(train, repeated, "training rows that repeat an earlier row")
        missing, reason = pl.col("text") == "Not Available", "tweets marked 'Not Available'"
        return self.skip(train, missing, reason), self.skip(test, missing, reason)


def _read_file(name: str, columns: list[str]) -> pl.DataFrame:
    content = fetch(name).read_text(encoding="utf-8-sig", errors="replace")
    rows = [record.split("\t")[: len(columns)] for record in _RECORD_START.split(content)]
    if any(len(row) < len(columns) for row in rows):
        raise SqdlError(
            f"{name} lacks a column of: {', '.join(columns)}. A file of ids alone cannot be "
            "used: download the tweets' text first, or use the published files."
        )
    table = pl.DataFrame(rows, schema=columns, orient="row")
    return table.with_columns(
        pl.Series(name, map(_unescape, table[name]))
        for name in columns
        if name in ("group", "text")
    )


def _unescape(text: str) -> str:
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text.strip())
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    # Escapes spell emoji as surrogate pairs.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(r'\\?"+', '"', text).strip()
