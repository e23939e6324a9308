"""Reads the label feed and runs of batches, as steps that a flow can retry."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, date, datetime
from functools import cache

import numpy as np

from evalcore.errors import NotDelivered, SourceError
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Delivery, Events
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.labels.feed_health import Feed
from evalcore.rules.schedule import DAY
from evalcore.sources.inputs import PastBatches

__all__ = ["Feed", "open_batches", "open_feed", "read_batches"]


def open_feed(programme: Programme, now: datetime) -> Feed:
    """The label feed. Its declared day is read before its events, so they are at least as complete as it says."""
    sources, lag_days = programme.sources, programme.config.labels.complete_through.lag_days

    def read_status() -> tuple[date, str | None]:
        return sources.complete_through(), sources.labels_fingerprint()

    def read_stamps() -> tuple[str | None, datetime | None]:
        return sources.labels_fingerprint(), sources.labels_written()

    @cache
    def read_events() -> Events:
        return programme.steps("read-labels", sources.labels, reads=True)

    if lag_days is None:
        through, fingerprint = programme.steps("read-label-status", read_status, reads=True)
        return Feed(through, fingerprint, read_events)
    fingerprint, written = programme.steps("read-label-status", read_stamps, reads=True)
    # An event dated after its file was written was only planned. As its day passes, a dead feed must not seem alive.
    newest = _newest_event(read_events(), min(now, written or now))
    return Feed(programme.schedule.day_of(newest) - DAY * lag_days, fingerprint, read_events)


def _newest_event(events: Events, latest: datetime) -> datetime:
    count = int(np.searchsorted(events.at, as_instant(latest), side="right"))
    if not count:
        raise NotDelivered(
            "The label feed has no event in the past yet, and labels.complete_through.lag_days counts from the newest. "
            "Load the feed, or declare its last complete day."
        )
    newest: datetime = events.at[count - 1].item()
    return newest.replace(tzinfo=UTC)


def open_batches(programme: Programme, span: tuple[date, date] | None) -> PastBatches:
    """The batches of a span of dates, or all of them."""
    return programme.steps("open-batches", lambda: programme.sources.past(span), reads=True)


def read_batches(programme: Programme, days: Sequence[date]) -> Iterator[Delivery | SourceError]:
    """Each date's batch in turn, or why it cannot be read. The next is read while the caller works on this one."""
    try:
        opened = open_batches(programme, (days[0], days[-1]))
    except SourceError as error:
        yield from [error] * len(days)
        return

    def read(day: date) -> Delivery | SourceError:
        try:
            return programme.steps("read-batch", lambda: opened.batch(day), reads=True)
        except SourceError as error:
            return error

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(copy_context().run, read, days[0])
        for following in days[1:]:
            ready, coming = coming, pool.submit(copy_context().run, read, following)
            yield ready.result()
        yield coming.result()
