"""Puts a batch's columns in key order, each by itself, so that few are in memory at a time.

Each run of rows is sorted alone, and the runs are then merged. Both steps stay within the processor's cache, so
together they take half as long as fetching each row from anywhere in memory.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.rules.batch import Answers, Categories, customer_keys
from evalcore.rules.utf8 import utf8_of
from evalcore.sources.ahead import map_ahead
from evalcore.sources.cells.text import as_one_array
from evalcore.spool import Spool
from evalcore.stats.arrays import Bools, Keys
from evalcore.stats.order import Rows, key_order

_RUN = 2**18  # rows that fit the processor's cache
# Reading a batch may take `_MEMORY` bytes. Sorting needs some for each row, and the sorted columns may fill the rest.
_MEMORY = 1_500_000_000
_WORKING_BYTES_A_ROW = 70


@dataclass(frozen=True)
class Runs:
    """A batch's customers, with each run of rows in key order."""

    ids: pa.Array
    keys: Keys
    came_from: Rows  # where each row stood within its run


def sorted_runs(ids: pa.ChunkedArray) -> Runs:
    """Hashes the ids, and sorts each run."""
    keys, came_from = np.empty(len(ids), np.uint64), np.empty(len(ids), np.uint32)

    def sort(run: slice) -> pa.Array:
        texts = as_one_array(ids[run])
        own_keys = customer_keys(texts)
        came_from[run] = key_order(own_keys)
        keys[run] = own_keys.take(came_from[run])
        return texts.take(came_from[run])

    pieces = map_ahead(sort, _runs(len(ids)), threads=pa.cpu_count())
    return Runs(_joined(pieces, like=ids, spool=Spool(in_memory=inf))(), keys, came_from)


class Sorter:
    """Takes columns in the order of the source, and returns for each a function that gives it in key order.

    Threads may hand it columns at once. None of the functions may be called before the last column is in.
    """

    def __init__(self, runs: Runs) -> None:
        self._spool = Spool(in_memory=max(0, _MEMORY - _WORKING_BYTES_A_ROW * len(runs.keys)))
        self._runs, self._came_from, self._merging = _runs(len(runs.keys)), runs.came_from, key_order(runs.keys)

    def numbers(self, values: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """For numbers or flags. It overwrites `values`."""
        values = np.require(values, requirements="W")
        for run in self._runs:
            values[run].copy().take(self._came_from[run], out=values[run], mode="clip")  # "clip" spares a check
        return self.merged_numbers(values)

    def categories(self, column: Categories) -> Callable[[], Categories]:
        """For categories."""
        labels, counts, codes = column.labels, column.known_counts, self.numbers(column.codes)
        return lambda: Categories(labels, codes(), counts)

    def answers(self, column: Answers) -> Callable[[], Answers]:
        """For a yes/no column."""
        yes, blank, unreadable = self.numbers(column.yes), self.numbers(column.blank), column.unreadable
        return lambda: Answers(yes(), blank(), unreadable)

    def texts(self, texts: pa.ChunkedArray) -> Callable[[], pa.Array]:
        """For text with no null."""
        pieces = (as_one_array(texts[run]).take(self._came_from[run]) for run in self._runs)
        return self.merged_texts(_joined(pieces, like=texts, spool=Spool(in_memory=inf))())

    def merged_numbers(self, values: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """For numbers whose runs are sorted already."""
        room = self._spool.room(len(values), values.dtype)
        for run in self._runs:
            room.write(run.start, values.take(self._merging[run], mode="clip"))
        return room.read

    def merged_texts(self, texts: pa.Array) -> Callable[[], pa.Array]:
        """For text whose runs are sorted already."""
        return _joined((texts.take(self._merging[run]) for run in self._runs), like=texts, spool=self._spool)

    def in_source_order(self, rows: Bools) -> Bools:
        """The flags of rows in key order, as they stand in the source."""
        before_merging = self._merging[rows]
        unsorted = np.zeros(len(rows), bool)
        unsorted[before_merging // _RUN * _RUN + self._came_from[before_merging]] = True
        return unsorted


def _runs(rows: int) -> list[slice]:
    return [slice(first, first + _RUN) for first in range(0, rows, _RUN)]


def _joined(pieces: Iterable[pa.Array], *, like: pa.Array | pa.ChunkedArray, spool: Spool) -> Callable[[], pa.Array]:
    """Writes large strings one after the other. Together they are the texts of `like`, in any order."""
    rows = len(like)
    ends = spool.room(rows + 1, np.int64)
    utf8 = spool.room(sum(pc.sum(pc.binary_length(like[run])).as_py() for run in _runs(rows)), np.uint8)
    ends.write(0, np.zeros(1, np.int64))
    row = byte = 0
    for piece in pieces:
        text, bounds = utf8_of(piece)
        ends.write(row + 1, bounds[1:] + byte)
        utf8.write(byte, text)
        row, byte = row + len(piece), byte + len(text)
    return lambda: pa.LargeStringArray.from_buffers(rows, pa.py_buffer(ends.read()), pa.py_buffer(utf8.read()))
