"""Where a job's work on single batches runs: on threads, or on the cluster that a flow gives it.

The work is a function of plain values and the store's files, so it can be pickled. It never touches the ledger: the
job takes the results in date order, and commits them itself.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from datetime import date
from functools import partial
from typing import Protocol, TypeVar

from evalcore.jobs.programme import Programme
from evalcore.store.files import Files

T = TypeVar("T")
Work = Callable[[Files], T]
Pending = Callable[[], T]  # waits for some work, and returns its result or raises its error

_THREADS = 2


class Workers(Protocol):
    """Whatever runs the work."""

    def ahead(self) -> int:
        """How many batches to begin beyond the one that is awaited."""

    def submit(self, name: str, batch_date: date, work: Work[T], *, reads: bool = False) -> Pending[T]:
        """Begins the step `name` of a batch. One that `reads` the user's sources is retried by a flow."""


def in_order(
    workers: Workers, name: str, batches: Iterable[tuple[date, Work[T]]], *, reads: bool = False
) -> Iterator[Pending[T]]:
    """Each batch's work in turn. Only `workers.ahead()` more are begun meanwhile, which bounds the memory."""
    begun: deque[Pending[T]] = deque()
    for batch_date, work in batches:
        begun.append(workers.submit(name, batch_date, work, reads=reads))
        if len(begun) > workers.ahead():
            yield begun.popleft()
    while begun:
        yield begun.popleft()


@contextmanager
def on_threads(programme: Programme) -> Iterator[Workers]:
    """Workers in this process. They have two batches in hand, counting the one that the job is committing."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield _Threads(programme, pool)
    finally:
        pool.shutdown(cancel_futures=True)


class _Threads:
    def __init__(self, programme: Programme, pool: ThreadPoolExecutor) -> None:
        self._programme, self._pool = programme, pool

    def ahead(self) -> int:
        return _THREADS - 1

    def submit(self, name: str, batch_date: date, work: Work[T], *, reads: bool = False) -> Pending[T]:
        step = partial(self._programme.steps, name, partial(work, self._programme.store.files), reads=reads)
        return self._pool.submit(copy_context().run, step).result
