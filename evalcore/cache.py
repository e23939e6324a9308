"""The user's cache folder. Nothing in it is customer data, and all of it may be deleted at any time."""

import os
import stat
import sys
from pathlib import Path

UNUSABLE = (OSError, RuntimeError)  # the latter, for a user who has no home


def cache_folder(name: str) -> Path:
    """A folder under `$XDG_CACHE_HOME/churnwatch` or `~/.cache/churnwatch`, made if need be. May raise `UNUSABLE`.

    Compiled templates are run as code, so a folder that another user could write to is unusable.
    """
    declared = Path(os.environ.get("XDG_CACHE_HOME", "")).expanduser()
    root = (declared if declared.is_absolute() else Path.home() / ".cache") / "churnwatch"
    for folder in (root, root / name):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(folder):
            raise PermissionError(f"Another user can write to {folder}.")
    return root / name


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":
        return True  # its permissions are not in the mode
    found = folder.stat()
    return found.st_uid == os.geteuid() and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
