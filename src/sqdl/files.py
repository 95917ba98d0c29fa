"""Where sqdl keeps files, and how it writes them without ever leaving half of one."""

import hashlib
import os
import platform
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from sqdl.errors import CannotWriteError, SqdlError, lack_of_space

_HOST = hashlib.sha256(platform.node().encode()).hexdigest()[:8]


def cache_dir() -> Path:
    return Path(os.environ.get("SQDL_CACHE_DIR") or user_cache_path("sqdl")).expanduser()


def data_dir() -> Path:
    return Path(os.environ.get("SQDL_DATA_DIR") or cache_dir() / "data").expanduser()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden path for a file or folder, which becomes `path` once the block succeeds."""
    draft = path.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path.parent)
        yield draft
        draft.replace(path)
    except Exception as error:
        cause = lack_of_space(error) or (isinstance(error, OSError) and (error.strerror or error))
        if not cause or isinstance(error, SqdlError):
            raise
        raise CannotWriteError(
            f"Cannot write {path}: {cause}. Choose a folder that is writable and has free space."
        ) from error
    finally:
        _remove(draft)


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of this machine's processes that were killed before they could."""
    for draft in folder.glob(f".{_HOST}-*-*.partial*") if os.name == "posix" else []:
        try:
            os.kill(int(draft.name.split("-")[1]), 0)  # sends nothing; asks if it exists
        except ProcessLookupError:
            _remove(draft)
        except (PermissionError, ValueError):
            continue


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def near(path: Path) -> Path:
    """As a user would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
