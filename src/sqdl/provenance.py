"""The software that a run used: its packages' versions and its git commits."""

import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_GIT_SECONDS = 10


@cache
def package_versions() -> dict[str, str]:
    """Return the versions of Python, sqdl, and those of its dependencies that are installed."""
    names = {"sqdl"}
    with suppress(metadata.PackageNotFoundError):  # sqdl may run from a folder, uninstalled
        names.update(re.split(r"[^\w.-]", each)[0] for each in metadata.requires("sqdl") or [])
    versions = {"python": platform.python_version()}
    for name in sorted(names, key=str.lower):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def git_commits() -> dict[str, dict[str, Any]]:
    """Return the commits of the working directory and of sqdl's source, where they have one."""
    folders, source = {"working_directory": Path.cwd()}, Path(__file__).parent
    # An installed sqdl may lie inside the user's repository, which then does not track it.
    if _git(source, "ls-files", "__init__.py"):
        folders["sqdl"] = source
    commits = {}
    for name, folder in folders.items():
        if commit := _git(folder, "rev-parse", "--verify", "HEAD"):
            changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
            commits[name] = {"commit": commit, "uncommitted_changes": bool(changes)}
    return commits


def _git(folder: Path, *arguments: str) -> str:
    """Return what git prints, or nothing if there is no git or no repository."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
