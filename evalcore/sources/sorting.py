"""Puts a batch's columns in key order, each by itself, so that few are in memory at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.rules.batch import Answers, Categories
from evalcore.sources.spool import Room, Spool
from evalcore.stats.arrays import Bools, Keys

_RUN = 2**18  # rows that fit the processor's cache

Rows = NDArray[np.uint32]


class Sorter:
    """Takes columns in the order of the source, and returns for each a function that gives it in key order.

    Each run of rows is sorted by itself, and the runs are then merged. Both steps stay within the processor's cache,
    so together they take half as long as fetching each row from anywhere in memory.

    It overwrites the arrays of numbers that it is given. Threads may hand it columns at once. None of the functions
    may be called before the last column is in.
    """

    def __init__(self, keys: Keys, *, columns: int) -> None:
        self._spool = Spool(len(keys) * columns)
        self._runs = [slice(first, first + _RUN) for first in range(0, len(keys), _RUN)]
        self._within_runs = np.empty(len(keys), np.uint32)

        def sort_run(run: slice) -> None:
            self._within_runs[run] = key_order(keys[run])
            self._sort_run(keys, run)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(sort_run, self._runs))
        self._merging = key_order(keys)
        self.keys = self._merged(keys)

    def numbers(self, values: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """For numbers or flags."""
        values = np.require(values, requirements="W")
        for run in self._runs:
            self._sort_run(values, run)
        return self._merged(values)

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
        for run in self._runs:
            some = texts.take(self._source_rows(run))
            _, offsets, text = some.buffers()
            own_ends = np.frombuffer(offsets, np.int64)[1 : len(some) + 1]
            ends.write(run.start + 1, own_ends + written)
            utf8.write(written, np.frombuffer(text, np.uint8, own_ends[-1]))
            written += int(own_ends[-1])
        return partial(_as_texts, ends, utf8)

    def in_source_order(self, rows: Bools) -> Bools:
        """The flags of rows in key order, as they stand in the source."""
        unsorted = np.zeros(len(rows), bool)
        unsorted[self._source_rows(rows)] = True
        return unsorted

    def _sort_run(self, values: NDArray[Any], run: slice) -> None:
        values[run].copy().take(self._within_runs[run], out=values[run], mode="clip")  # "clip" spares a check

    def _merged(self, values: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        room = self._spool.room(len(values), values.dtype)
        for run in self._runs:
            room.write(run.start, values.take(self._merging[run], mode="clip"))
        return room.read

    def _source_rows(self, rows: slice | Bools) -> Rows:
        """Where these rows of the key order stand in the source."""
        merging = self._merging[rows]
        return self._within_runs.take(merging) + merging // _RUN * _RUN


def key_order(keys: Keys) -> Rows:
    """The rows in the order of their keys, as from a stable `argsort`.

    A plain sort is several times as fast, so each row's number takes the place of the last bits of its key. The few
    rows whose keys differ only there are put right afterwards.
    """
    row_bits = (1 << len(keys).bit_length()) - 1
    packed = keys & ~np.uint64(row_bits)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = packed.astype(np.uint32)
    order &= np.uint32(row_bits)
    packed |= np.uint64(row_bits)
    tied = np.flatnonzero(packed[1:] == packed[:-1])
    places = np.union1d(tied, tied + 1)
    order[places] = order[places][np.argsort(keys[order[places]], kind="stable")]
    return order


def _as_texts(ends: Room, utf8: Room) -> pa.Array:
    offsets = ends.read()
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8.read()))
