"""The text of a file."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TextIO

import chardet

from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.unpacking import StoredFile
from sqdl.errors import SqdlError

MAX_LINE_CHARS = 10_000_000

# What exports and spreadsheets write. A longer list only adds wrong guesses on short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1252", "cp1251", "cp1256", "cp932", "cp949", "gb18030"),
)
_BLOCK_CHARS = 1 << 14
_SAMPLE_BYTES = 1 << 22
_LEAST_CONFIDENCE = 0.01  # chardet gives real text about 0.1, and sheer garble about 0.002


class TextFile:
    def __init__(self, stored: StoredFile, options: ReadOptions) -> None:
        self.path, self._stored, self._options = stored.path, stored, options
        name = options.encoding or self._detect_encoding()
        try:
            "".encode(name)
        except (LookupError, TypeError):
            raise SqdlError(f"'{name}' is not an encoding. Try utf-8 or cp1252.") from None
        self.encoding = codecs.lookup(name).name.removesuffix("-sig")
        guessed = not options.encoding and not self.encoding.startswith("utf")
        self.notes = [f"not valid UTF-8, so decoded as {self.encoding}"] if guessed else []

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, with every kind of line end turned into a line feed."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        errors = "replace" if self._options.encoding and self.encoding == "utf-8" else "strict"
        try:
            with self._stored.open() as raw:
                yield io.TextIOWrapper(raw, encoding, errors)
        except UnicodeError:
            raise self._undecodable(self.encoding.upper()) from None

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(map(io.StringIO, self._blocks()))

    def _blocks(self) -> Iterator[str]:
        """Of whole lines, since a step of Python for each line is a fifth of reading."""
        with self.open() as stream:
            while block := stream.read(_BLOCK_CHARS):
                block += stream.readline(MAX_LINE_CHARS + 1)
                if len(block) - block.rfind("\n", 0, -1) - 1 > MAX_LINE_CHARS:
                    raise SqdlError(
                        f"{self.path} has a line of over {MAX_LINE_CHARS:,} characters. "
                        "Export it again with one post to a line."
                    )
                # Joined files keep their byte-order marks.
                yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")

    def _detect_encoding(self) -> str:
        with self._stored.open() as raw:
            sample = raw.read(_SAMPLE_BYTES)
        found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] and found["confidence"] < _LEAST_CONFIDENCE:
            raise self._undecodable("UTF-8")
        return (found["encoding"] or "utf-8").replace("ascii", "utf-8")

    def _undecodable(self, encoding: str) -> SqdlError:
        spell = self._options.spell
        return SqdlError(
            f"{self.path} is not valid {encoding}: a character is cut in half, or the file has "
            f"another encoding. Add {spell('encoding', 'utf-8')} to read past damaged characters, "
            f"or name its encoding, as in {spell('encoding', 'cp1252')}."
        )
