"""Reads the label feed and runs of batches, as steps that a flow can retry."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import date, datetime
from functools import cache

from evalcore.errors import SourceError
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Delivery, Events
from evalcore.rules.labels.feed_health import Feed

__all__ = ["Feed", "open_feed", "read_batches"]


def open_feed(programme: Programme, now: datetime | None = None) -> Feed:
    """The label feed. Its declared day is read before its events, so they are at least as complete as it says."""
    sources = programme.sources

    def read_status() -> tuple[date, str | None]:
        return sources.complete_through(), sources.labels_fingerprint()

    @cache
    def read_events() -> Events:
        return programme.steps("read-labels", sources.labels, reads=True)

    through, fingerprint = programme.steps("read-label-status", read_status, reads=True)
    return Feed(through, fingerprint, read_events)


def read_batches(programme: Programme, days: Sequence[date]) -> Iterator[Delivery | SourceError]:
    """Each date's batch in turn, or why it cannot be read. The next is read while the caller works on this one."""

    def read(day: date) -> Delivery | SourceError:
        try:
            return programme.steps("read-batch", lambda: programme.sources.batch(day), reads=True)
        except SourceError as error:
            return error

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(copy_context().run, read, days[0])
        for following in days[1:]:
            ready, coming = coming, pool.submit(copy_context().run, read, following)
            yield ready.result()
        yield coming.result()
