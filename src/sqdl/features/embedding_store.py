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
    def __init__(self, encoder: str | None):
        """`encoder` fingerprints all that shapes an embedding; None keeps them in memory only."""
        path = private_folder("embeddings") / f"{encoder}.sqlite" if encoder else ":memory:"
        self._lock = Lock()
        self._database = sqlite3.connect(path, timeout=120, check_same_thread=False)
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS posts (key BLOB PRIMARY KEY, vector BLOB)"
        )

    def get(self, texts: list[str], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
        query = "SELECT vector FROM posts WHERE key = ?"
        with self._lock:
            found = {
                text: self._database.execute(query, [key]).fetchone() for text, key in keys.items()
            }
            missing = sorted((text for text, row in found.items() if row is None), key=len)
            with tqdm(
                desc="encoding", total=len(missing), unit="post", leave=False, delay=2, disable=None
            ) as bar:
                for start in range(0, len(missing), _SAVE_EVERY):
                    part = missing[start : start + _SAVE_EVERY]
                    found |= {
                        text: (row.tobytes(),) for text, row in zip(part, embed(part), strict=True)
                    }
                    with self._database:
                        rows = [(keys[text], *found[text]) for text in part]
                        self._database.executemany(
                            "INSERT OR IGNORE INTO posts VALUES (?, ?)", rows
                        )
                    bar.update(len(part))
        return np.frombuffer(b"".join(found[text][0] for text in texts), np.float16).reshape(
            len(texts), -1
        )
