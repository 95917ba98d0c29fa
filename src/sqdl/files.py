"""Where sqdl keeps files, and how it writes them without ever leaving half of one."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from sqdl.errors import SqdlError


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
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise SqdlError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that is writable and has free space."
        ) from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def near(path: Path) -> Path:
    """As a user would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
