"""Embeddings by text, so that no run, seed or corpus encodes a post that another already has."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable
from threading import Lock

import numpy as np
from tqdm import tqdm

from sqdl.cache import private_folder
from sqdl.errors import SqdlError

_SAVE_EVERY = 4_000  # posts, so that a killed run loses little


class EmbeddingStore:
    def __init__(self, encoder: str | None, latest: int | None = None):
        """`encoder` fingerprints all that shapes an embedding; None keeps them in memory only.

        With `latest`, only so many are kept.
        """
        self._latest = latest
        path = private_folder("embeddings") / f"{encoder}.sqlite" if encoder else ":memory:"
        self._lock = Lock()
        self._database = sqlite3.connect(path, timeout=120, check_same_thread=False)
        self._path = path

    def get(self, texts: list[str], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        try:
            return self._get(texts, embed)
        except sqlite3.DatabaseError as error:
            raise SqdlError(f"Cannot use the cache {self._path}: {error}. Delete it.") from error

    def _get(self, texts: list[str], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        query = "SELECT CAST(vector AS BLOB), crc FROM checked WHERE key = ?"
        with self._lock:
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS checked (key BLOB PRIMARY KEY, vector BLOB, crc INT)"
            )
            rows = {text: self._database.execute(query, [_key(text)]).fetchone() for text in texts}
        # SQLite checks the structure of its file, but not the values in it.
        found = {text: r[0] for text, r in rows.items() if r and zlib.crc32(r[0] or b"-") == r[1]}
        missing = sorted((text for text in rows if text not in found), key=len)
        with tqdm(
            desc="encoding", total=len(missing), unit="post", leave=False, delay=2, disable=None
        ) as bar:
            for start in range(0, len(missing), _SAVE_EVERY):
                part = missing[start : start + _SAVE_EVERY]
                new = {text: row.tobytes() for text, row in zip(part, embed(part), strict=True)}
                self._put(new)
                found |= new
                bar.update(len(part))
        vectors = np.frombuffer(b"".join(found[text] for text in texts), np.float16)
        return vectors.reshape(len(texts), -1)

    def _put(self, vectors: dict[str, bytes]) -> None:
        rows = [(_key(text), vector, zlib.crc32(vector)) for text, vector in vectors.items()]
        with self._lock, self._database as database:
            database.executemany("INSERT OR REPLACE INTO checked VALUES (?, ?, ?)", rows)
            if self._latest is not None:
                oldest = "(SELECT max(rowid) FROM checked) - ?"
                database.execute(f"DELETE FROM checked WHERE rowid <= {oldest}", [self._latest])


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
