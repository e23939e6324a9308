"""The Jinja settings that pages, messages and the starter config share."""

from contextlib import suppress
from typing import Any

import jinja2
from jinja2 import BytecodeCache, Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from evalcore.cache import UNUSABLE, cache_folder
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
        """What a kept template must have been compiled from. Jinja does not check its own version."""
        return digest(self._design, jinja2.__version__, source)

    def load_bytecode(self, bucket: Bucket) -> None:
        """Fills the bucket, if its template was kept."""
        with suppress(Exception):
            FileSystemBytecodeCache(str(cache_folder("templates"))).load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        """Keeps the bucket's template."""
        with suppress(*UNUSABLE):
            FileSystemBytecodeCache(str(cache_folder("templates"))).dump_bytecode(bucket)
