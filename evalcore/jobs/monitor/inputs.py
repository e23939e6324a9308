"""Reads the label feed and runs of batches, as steps that a flow can retry."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from zoneinfo import ZoneInfo

from evalcore.errors import SourceError
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Delivery, Events
from evalcore.rules.labels.feed_health import reach
from evalcore.rules.schedule import Schedule


@dataclass(frozen=True)
class Feed:
    complete_through: date
    fingerprint: str | None  # None when only reading the events can tell whether they changed
    events: Callable[[], Events]  # reads them on the first call

    def believed_through(self, now: datetime, zone: ZoneInfo) -> date:
        """The declared day, unless that is still to come."""
        if self.complete_through > Schedule(zone).day_of(now):
            return reach(self.events(), now, zone)
        return self.complete_through


def open_feed(programme: Programme) -> Feed:
    """The day is read before the events, so the events are at least as complete as it says."""
    through, fingerprint = programme.steps(
        "read-label-status",
        lambda: (programme.sources.complete_through(), programme.sources.labels_fingerprint()),
        reads=True,
    )
    return Feed(
        through, fingerprint, cache(lambda: programme.steps("read-labels", programme.sources.labels, reads=True))
    )


def read_batches(programme: Programme, days: Sequence[date]) -> Iterator[Delivery | SourceError]:
    """Each day's batch in turn. The next is read while the caller works on this one."""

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
