"""Embeddings by text, so that no run, seed or corpus encodes a post that another already has."""

import hashlib
import sqlite3
from collections.abc import Callable
from threading import Lock

import numpy as np
from tqdm import tqdm

from sqdl.cache import private_folder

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
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS posts (key BLOB PRIMARY KEY, vector BLOB)"
        )

    def get(self, texts: list[str], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        query = "SELECT vector FROM posts WHERE key = ?"
        with self._lock:
            rows = {text: self._database.execute(query, [_key(text)]).fetchone() for text in texts}
        found = {text: row[0] for text, row in rows.items() if row}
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
        rows = [(_key(text), vector) for text, vector in vectors.items()]
        with self._lock, self._database as database:
            database.executemany("INSERT OR IGNORE INTO posts VALUES (?, ?)", rows)
            if self._latest is not None:
                oldest = "(SELECT max(rowid) FROM posts) - ?"
                database.execute(f"DELETE FROM posts WHERE rowid <= {oldest}", [self._latest])


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
