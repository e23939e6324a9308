"""The Jinja settings that pages, messages and the starter config share."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import BytecodeCache, Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from evalcore.digest import digest


def environment(**options: Any) -> Environment:
    """Plain text, unless `options` turn on `autoescape`. An undefined name is an error."""
    return Environment(
        loader=PackageLoader("evalcore.templates", ""), undefined=StrictUndefined, trim_blocks=True, **options
    )


class CompiledTemplates(BytecodeCache):
    """Keeps compiled templates between runs, in the user's cache folder. They hold no data.

    Compiling takes far longer than rendering. A folder that is full, read-only or damaged costs only that time.

    Args:
        design: a digest of the code around the templates, since settings and filters are compiled into them.
    """

    def __init__(self, design: str) -> None:
        self._design = design

    def get_source_checksum(self, source: str) -> str:
        """What a kept template must have been compiled from."""
        return digest(self._design, source)

    def load_bytecode(self, bucket: Bucket) -> None:
        """Fills the bucket, if its template was kept."""
        with suppress(Exception):
            FileSystemBytecodeCache(str(_cache_folder())).load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        """Keeps the bucket's template."""
        with suppress(OSError, RuntimeError):  # the latter, for a user who has no home
            _cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            FileSystemBytecodeCache(str(_cache_folder())).dump_bytecode(bucket)


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "churnwatch"
