"""A cache on disk that parallel runs can share."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from sqdl import storage
from sqdl.components import Component
from sqdl.errors import CannotWriteError, SqdlError
from sqdl.files import atomically, cache_dir, sha256

MAX_BYTES = 20 * 2**30
_CHECKSUMS = "SHA256SUMS"

T = TypeVar("T")
log = logging.getLogger(__name__)


def digest(*parts: object) -> str:
    """A key for plain values and the settings of components."""

    def describe(component: Component) -> Any:
        return [component.id, component.settings()]

    return hashlib.sha256(json.dumps(parts, default=describe, sort_keys=True).encode()).hexdigest()


def private_folder(name: str) -> Path:
    """Closed to other users, because what is cached comes from posts."""
    folder = cache_dir() / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not os.access(folder, os.W_OK):
        raise SqdlError(
            f"Cannot write the cache {folder}. Set SQDL_CACHE_DIR to a writable folder."
        )
    return folder


def cached(key: str, compute: Callable[[], T]) -> T:
    """The stored value for `key`. Of several processes that want it at once, one computes it."""
    entry = private_folder("computed") / key
    with _lock(entry):
        if entry.exists():
            try:
                if (entry / _CHECKSUMS).read_text() != _checksums(entry):
                    raise ValueError("Its files have changed.")
                entry.touch()
                return storage.load(entry)
            except Exception:
                log.debug("Computing %s again: its cache entry is damaged.", key, exc_info=True)
                shutil.rmtree(entry, ignore_errors=True)
        value = compute()
        try:
            with atomically(entry) as draft:
                storage.save(value, draft)
                (draft / _CHECKSUMS).write_text(_checksums(draft))
        except CannotWriteError as error:
            log.warning("Going on without the cache. %s", error)
            return value
        if _size(entry) > MAX_BYTES / 1000:  # looking at every entry is worth it only then
            _prune(entry.parent)
    return value


def _checksums(entry: Path) -> str:
    """A changed number in an array would load without complaint."""
    files = sorted(file for file in entry.iterdir() if file.name != _CHECKSUMS)
    return "".join(f"{sha256(file)}  {file.name}\n" for file in files)


def _lock(entry: Path) -> FileLock:
    return FileLock(entry.with_suffix(".lock"))


def _size(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.iterdir())


def _prune(folder: Path) -> None:
    """Remove the entries unused for longest, once the rest fill the limit."""
    entries = []
    for entry in folder.glob("[!.]*/"):
        with suppress(FileNotFoundError):  # another process pruned it
            entries.append((entry.stat().st_mtime, _size(entry), entry))
    total = 0
    for _, size, entry in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            with suppress(Timeout), _lock(entry).acquire(blocking=False):
                shutil.rmtree(entry, ignore_errors=True)
