"""The SemEval Task 4 files: tab-separated with no quoting, and escaped in several ways."""

import re
from dataclasses import dataclass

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
    topics: bool = False

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self._read_all(self.train), self._read_all(self.test)

    def _read_all(self, names: list[str]) -> pl.DataFrame:
        posts = pl.concat(self._read_file(name) for name in names)
        repeated = ~pl.struct(pl.all()).is_first_distinct()
        if names is self.train:  # the official test sets are scored with their repeats
            posts = self.skip(posts, repeated, "training rows that repeat an earlier row")
        missing = pl.col("text") == "Not Available"
        return self.skip(posts, missing, "tweets marked 'Not Available'").drop("id")

    def _read_file(self, name: str) -> pl.DataFrame:
        columns = ["id", "group", "label", "text"] if self.topics else ["id", "label", "text"]
        content = fetch(name).read_text(encoding="utf-8-sig", errors="replace")
        rows = [record.split("\t")[: len(columns)] for record in _RECORD_START.split(content)]
        if any(len(row) < len(columns) for row in rows):
            raise SqdlError(
                f"{name} lacks a column of: {', '.join(columns)}. A file of ids alone cannot be "
                "used: download the tweets' text first, or use the published files."
            )
        rows = [[*row[:-1], _unescape(row[-1])] for row in rows]
        return pl.DataFrame(rows, schema=columns, orient="row")


def _unescape(text: str) -> str:
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text.strip())
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    # Escapes spell emoji as surrogate pairs.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(r'\\?"+', '"', text).strip()
