"""Puts the arrays of a long log in the order of time, in place."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.rules.batch import Instants
from evalcore.stats.arrays import Ints
from evalcore.stats.order import rough_order

Kind = TypeVar("Kind", bound=np.generic)

_FEW_OUT_OF_PLACE = 0.001  # of the rows. A stable sort is quick while so few are
_BLOCK_ROWS = 2**17


def sort_by_time(at: Instants, *, beside: Sequence[NDArray[Any]]) -> None:
    """Sorts `at`, which has no NaT, and moves the rows of the arrays `beside` it alike. Ties keep their order."""
    times = at.view(np.int64)
    span, steps_back = _disorder(times)
    if steps_back > _FEW_OUT_OF_PLACE * len(times):
        _sort_roughly(times[span], [column[span] for column in beside])
        span, steps_back = _disorder(times)
    if steps_back:
        order = np.argsort(times[span], kind="stable")
        _reorder(times[span], [column[span] for column in beside], order, spare=np.empty_like(order))


def gather(values: NDArray[Kind], rows: NDArray[np.integer], *, into: NDArray[Kind]) -> NDArray[Kind]:
    """Writes `values[rows]` into an array. It uses threads, as it waits for memory."""

    def gather_block(first: int) -> None:
        block = slice(first, first + _BLOCK_ROWS)
        into[block] = values.take(rows[block])

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(gather_block, range(0, len(rows), _BLOCK_ROWS)))
    return into


def _disorder(times: Ints) -> tuple[slice, int]:
    """The stretch outside which every time is in its place, and how many times are earlier than the one before."""
    steps_back = times[1:] < times[:-1]
    count = int(np.count_nonzero(steps_back))
    if not count:
        return slice(0, 0), 0
    head_end, tail_start = steps_back.argmax() + 1, len(steps_back) - steps_back[::-1].argmax()  # both are sorted
    start = np.searchsorted(times[:head_end], times[head_end:].min(), side="right")
    stop = tail_start + np.searchsorted(times[tail_start:], times[:tail_start].max())
    return slice(start, stop), count


def _sort_roughly(times: Ints, columns: Sequence[NDArray[Any]]) -> None:
    """Leaves out of order only times that are a tiny part of the whole range apart."""
    keys = (times - times.min()).view(np.uint64)
    keys <<= 64 - int(keys.max()).bit_length()
    _reorder(times, columns, rough_order(keys), spare=keys.view(np.int64))


def _reorder(times: Ints, columns: Sequence[NDArray[Any]], order: NDArray[np.integer], *, spare: Ints) -> None:
    """Moves the rows in place. `spare` is as long as they are, and is overwritten."""
    for column in (times, *columns):
        if column.any():  # few logs have suspensions
            column[:] = gather(column, order, into=spare.view(column.dtype)[: len(column)])
