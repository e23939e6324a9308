"""Reads the label feed and runs of batches, as steps that a flow can retry."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from zoneinfo import ZoneInfo

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.jobs.steps import Steps, directly
from evalcore.rules.batch import Delivery, Events
from evalcore.rules.labels.feed_health import reach
from evalcore.rules.schedule import local_day
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels
from evalcore.sources.feed import labels_fingerprint, read_complete_through


@dataclass(frozen=True)
class Feed:
    complete_through: date
    fingerprint: str | None  # None when only reading the events can tell whether they changed
    events: Callable[[], Events]  # reads them on the first call

    def believed_through(self, now: datetime, zone: ZoneInfo) -> date:
        """The declared day, unless that is still to come."""
        if self.complete_through > local_day(now, zone):
            return reach(self.events(), now, zone)
        return self.complete_through


def open_feed(config: Config, steps: Steps) -> Feed:
    """The day is read before the events, so the events are at least as complete as it says."""
    through, fingerprint = steps(
        "read-label-status", lambda: (read_complete_through(config), labels_fingerprint(config)), reads=True
    )
    return Feed(through, fingerprint, cache(lambda: steps("read-labels", lambda: read_labels(config), reads=True)))


def read_batches(days: Sequence[date], config: Config, steps: Steps = directly) -> Iterator[Delivery | SourceError]:
    """Each day's batch in turn. The next is read while the caller works on this one."""

    def read(day: date) -> Delivery | SourceError:
        try:
            return steps("read-batch", lambda: read_batch(config, day), reads=True)
        except SourceError as error:
            return error

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(copy_context().run, read, days[0])
        for following in days[1:]:
            ready, coming = coming, pool.submit(copy_context().run, read, following)
            yield ready.result()
        yield coming.result()
