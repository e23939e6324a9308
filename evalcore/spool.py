"""Room for the columns of a batch: in memory up to an allowance, and beyond it in temporary files.

Either way a column is read back as an ordinary array. One in a file maps it, so only the part in use takes memory.
"""

import mmap
import sys
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from evalcore.errors import StoreError

_ALIGNMENT = 64


class Room(Protocol):
    """The place of one array."""

    def write(self, first: int, values: NDArray[Any]) -> None:
        """Fills in the values from index `first` on."""

    def read(self) -> NDArray[Any]:
        """The array."""


class Spool:
    """Hands out room for arrays. Several threads may write at once, but all must finish before any array is read."""

    def __init__(self, *, in_memory: float) -> None:
        """`in_memory` is the allowance, in bytes."""
        self._allowance = in_memory
        self._lock = threading.Lock()
        self._files: dict[int, _File] = defaultdict(_File)  # one for each thread, since writes to one file take turns

    def room(self, count: int, kind: DTypeLike) -> Room:
        """Room for `count` values of this type, for the calling thread to write."""
        return self._in_file(count, np.dtype(kind)) or _InMemory(np.empty(count, kind))

    def room_with(self, values: NDArray[Any]) -> Room:
        """Room that holds these values. In memory they are not copied."""
        room = self._in_file(len(values), values.dtype)
        if room is None:
            return _InMemory(values)
        room.write(0, values)
        return room

    def _in_file(self, count: int, kind: np.dtype[Any]) -> Room | None:
        """Room in a file. Returns None if the values fit in memory, and then counts them against the allowance."""
        with self._lock:
            if count * kind.itemsize > self._allowance:
                return _InFile(self._files[threading.get_ident()], count, kind)
            self._allowance -= count * kind.itemsize
        return None


class _InMemory:
    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def write(self, first: int, values: NDArray[Any]) -> None:
        self._values[first : first + len(values)] = values

    def read(self) -> NDArray[Any]:
        return self._values


class _InFile:
    def __init__(self, file: "_File", count: int, kind: np.dtype[Any]) -> None:
        self._file, self._count, self._kind = file, count, kind
        self._start = file.reserve(count * kind.itemsize)

    def write(self, first: int, values: NDArray[Any]) -> None:
        self._file.write(self._start + first * self._kind.itemsize, values.view(np.uint8).data)

    def read(self) -> NDArray[Any]:
        values = np.frombuffer(self._file.mapped, self._kind, self._count, self._start)
        weakref.finalize(values, self._file.give_back_memory)
        return values


class _File:
    """A file with no name, which only this user can read, and which is gone with its last array or the process."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # the map stays valid, and nothing is left to flush
        self._size = 0

    def reserve(self, size: int) -> int:
        start = -(-self._size // _ALIGNMENT) * _ALIGNMENT
        self._size = start + size
        return start

    def write(self, start: int, data: memoryview) -> None:
        with _explained():
            self._file.seek(start)
            self._file.write(data)
            self._file.flush()

    @cached_property
    def mapped(self) -> mmap.mmap:
        with _explained():
            self._file.truncate(self._size)
            return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

    def give_back_memory(self) -> None:
        """Arrays that are still in use lose nothing: their pages are mapped again as they are read."""
        if sys.platform != "win32":
            self.mapped.madvise(mmap.MADV_DONTNEED)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"A batch this large is held in a temporary file, which cannot be written: {error.strerror}. "
            "Set TMPDIR to a folder with 8 bytes free for each of its cells, then run again."
        ) from None
