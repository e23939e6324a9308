"""The user's cache folder. Nothing in it is customer data, and all of it may be deleted at any time."""

import os
from pathlib import Path

UNUSABLE = (OSError, RuntimeError)  # the latter, for a user who has no home


def cache_folder(name: str) -> Path:
    """A folder under `$XDG_CACHE_HOME/churnwatch` or `~/.cache/churnwatch`, made if need be. May raise `UNUSABLE`."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "churnwatch" / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
