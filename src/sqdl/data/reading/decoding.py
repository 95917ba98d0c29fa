"""Open a text file, gzipped or not."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from sqdl.data.reading.options import ReadOptions
from sqdl.errors import SqdlError

# What exports and spreadsheets write. A longer list only adds wrong guesses on short files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1252", "cp1251", "cp1256", "cp932", "cp949", "gb18030"),
)


class TextFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self._options = options
        name = options.encoding or self._detect_encoding()
        try:
            self.encoding = codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            raise SqdlError(f"'{name}' is not an encoding. Try utf-8 or cp1252.") from None
        guessed = not options.encoding and not self.encoding.startswith("utf")
        self.notes = [f"decoded as {self.encoding}"] if guessed else []

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, with every kind of line end turned into a line feed."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self._open_bytes() as raw, io.TextIOWrapper(raw, encoding) as text:
                yield text
        except UnicodeError as error:
            raise SqdlError(
                f"{self.path} is not {self.encoding} throughout ({error}). Save it as UTF-8, "
                f"or name its encoding, as in {self._options.spell('encoding', 'latin-1')}."
            ) from None

    @contextmanager
    def _open_bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        except (OSError, EOFError, zlib.error) as error:
            raise SqdlError(f"Cannot read {self.path}: {error}. Export or copy it again.") from None

    def _detect_encoding(self) -> str:
        with self._open_bytes() as raw:
            blocks = iter(lambda: raw.read(1 << 16), b"")
            # ASCII says nothing about the encoding, however much of it there is.
            evidence = next((block for block in blocks if not block.isascii()), b"")
        return chardet.detect(evidence, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
