"""Works on a stream of items in threads, without ever holding many of them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice, takewhile
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], *, threads: int) -> Iterator[Result]:
    """Each item's result, in order. No more than `threads` further items are begun before a result is taken."""
    pool = ThreadPoolExecutor(threads)
    begun: deque[Future[Result]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items. The next is made in a thread while the caller works on this one."""
    remaining = iter(items)
    for next_or_none in takewhile(bool, map_ahead(lambda _: list(islice(remaining, 1)), count(), threads=1)):
        yield from next_or_none
