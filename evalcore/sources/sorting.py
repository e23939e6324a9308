"""Puts a batch's columns in key order, each by itself, so that few are in memory at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.rules.batch import Answers, Categories
from evalcore.sources.spool import Room, Spool
from evalcore.stats.arrays import Bools, Keys

_AT_ONCE = 2**17  # rows that are gathered, and then written while they are still in the processor's cache


class Sorter:
    """Takes columns in the order of the source, and returns for each a function that gives it in key order.

    Threads may hand it columns at once. None of the functions may be called before the last column is in.
    """

    def __init__(self, keys: Keys, *, columns: int) -> None:
        self._order = key_order(keys)
        self._spool = Spool(len(keys) * columns)

    def numbers(self, values: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """For numbers or flags."""
        room = self._spool.room(len(values), values.dtype)
        for first, rows in self._stretches():
            room.write(first, values.take(rows, mode="clip"))
        return room.read

    def categories(self, column: Categories) -> Callable[[], Categories]:
        """For categories."""
        labels, codes = column.labels, self.numbers(column.codes)
        return lambda: Categories(labels, codes())

    def answers(self, column: Answers) -> Callable[[], Answers]:
        """For a yes/no column."""
        yes, blank, unreadable = self.numbers(column.yes), self.numbers(column.blank), column.unreadable
        return lambda: Answers(yes(), blank(), unreadable)

    def texts(self, texts: pa.Array) -> Callable[[], pa.Array]:
        """For large strings with no null."""
        ends = self._spool.room(len(texts) + 1, np.int64)
        utf8 = self._spool.room(pc.sum(pc.binary_length(texts), min_count=0).as_py(), np.uint8)
        ends.write(0, np.zeros(1, np.int64))
        written = 0
        for first, rows in self._stretches():
            some = texts.take(rows)
            _, offsets, text = some.buffers()
            own_ends = np.frombuffer(offsets, np.int64)[1 : len(some) + 1]
            ends.write(first + 1, own_ends + written)
            utf8.write(written, np.frombuffer(text, np.uint8, own_ends[-1]))
            written += int(own_ends[-1])
        return partial(_as_texts, ends, utf8)

    def in_source_order(self, rows: Bools) -> Bools:
        """The flags of rows in key order, as they stand in the source."""
        unsorted = np.zeros(len(rows), bool)
        unsorted[self._order[rows]] = True
        return unsorted

    def _stretches(self) -> Iterator[tuple[int, NDArray[np.uint32]]]:
        for first in range(0, len(self._order), _AT_ONCE):
            yield first, self._order[first : first + _AT_ONCE]


def key_order(keys: Keys) -> NDArray[np.uint32]:
    """The rows in the order of their keys, as from a stable `argsort`.

    A plain sort is several times as fast, so each row's number takes the place of the last bits of its key. The few
    rows whose keys differ only there are put right afterwards.
    """
    row_bits = (1 << len(keys).bit_length()) - 1
    packed = keys & ~np.uint64(row_bits)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = packed.astype(np.uint32) & np.uint32(row_bits)
    packed |= np.uint64(row_bits)
    tied = np.flatnonzero(packed[1:] == packed[:-1])
    places = np.union1d(tied, tied + 1)
    order[places] = order[places][np.argsort(keys[order[places]], kind="stable")]
    return order


def _as_texts(ends: Room, utf8: Room) -> pa.Array:
    offsets = ends.read()
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8.read()))
