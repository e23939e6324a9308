"""Detectors that need no batch: how far the feed reaches, and whether it still holds a window's events.

A window that they suspect is not measured at all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from statistics import median
from zoneinfo import ZoneInfo

import numpy as np

from evalcore.rules.batch import Events, Instants
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.labels.detector import (
    LABELS_AHEAD,
    LABELS_EMPTY,
    LABELS_LOST,
    LABELS_OUTLIVED,
    LABELS_RECEDED,
    Detector,
    Values,
)
from evalcore.rules.records.checks import Check
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.schedule import DAY, Schedule
from evalcore.rules.weeks import leading_up_to
from evalcore.stats.order import distinct

ENOUGH = 10  # where this many events are usual, their absence is not chance
CORRECTIONS = 3  # events that any window may lose
_USUAL_WINDOWS = 4
_MONTH = 31.0
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Feed:
    """The label feed as one run sees it."""

    complete_through: date  # the day that it declares
    fingerprint: str | None  # None when only reading the events can tell whether they changed
    events: Callable[[], Events]  # reads them on the first call

    def believed_through(self, now: datetime, zone: ZoneInfo) -> date:
        """The declared day, unless that is still to come.

        Such a feed may have stalled unseen, so it is believed only up to the day before its newest past event.
        """
        schedule = Schedule(zone)
        if self.complete_through <= schedule.day_of(now):
            return self.complete_through
        times = self.events().at
        past = times[times <= as_instant(now)]
        if not len(past):
            return date.min
        return schedule.day_of(past[-1].item().replace(tzinfo=UTC)) - DAY


@dataclass(frozen=True)
class Claim:
    """How far the feed says that it is complete."""

    through: date
    furthest: date  # the latest day that it was believed to cover before
    today: date


@dataclass(frozen=True)
class Window:
    """A mature window of one batch, beside the whole feed and what has been measured before."""

    check: Check
    days: int
    start: np.datetime64
    events: Events  # those inside it
    feed: Events
    reading: str  # names the config keys by which the feed's rows became events
    previous: Measurement | None  # its latest revision
    replaced: Measurement | None  # of an earlier check of the same batch date
    before: Sequence[Measurement]  # the same window of each earlier batch, oldest first
    accepted: Sequence[Measurement]  # those of any batch and length in which a person has accepted a suspicion

    @cached_property
    def earlier(self) -> list[Measurement]:
        """The earlier windows that read the feed as it is read now. Only their counts compare with this one's."""
        return [measured for measured in self.before if measured.reading_digest == self.reading]

    @property
    def known(self) -> Measurement | None:
        """What the feed, read as it is now, once held for this very window."""
        last = self.previous or self.replaced
        if last and last.days == self.days and last.reading_digest == self.reading:
            return last
        return None

    @property
    def usual(self) -> list[Measurement]:
        """The last few trusted windows before this one, a week or more apart."""
        trusted = [measured for measured in self.earlier if not measured.doubt]
        return leading_up_to(self.check.batch_date, trusted)[-_USUAL_WINDOWS:]

    @cached_property
    def customers(self) -> int:
        """How many have an event in the window, in or out of the batch."""
        return len(distinct(self.events.keys))

    @property
    def lost(self) -> int:
        """How many fewer customers have an event than once had."""
        return self.known.feed_events - self.customers if self.known else 0

    @cached_property
    def usual_silence(self) -> float:
        """How many days the feed may go without an event, as between billing days. One outage does not count."""
        if not len(self.feed.at):
            return 0.0
        end = max(self.start + (self.days + 35) * _DAY, self.feed_start + 100 * _DAY)
        nearby = self.feed.at[slice(*np.searchsorted(self.feed.at, [self.start - 120 * _DAY, end]))]
        if _on_one_day_of_the_month(nearby):
            return _MONTH
        gaps = np.diff(nearby.view(np.int64))
        if len(gaps) < 2:
            return 0.0
        gaps[gaps.argmax()] = 0
        return 1.25 * float(np.timedelta64(gaps.max(), "us") / _DAY)

    @cached_property
    def feed_start(self) -> np.datetime64:
        """When the events of a feed that has any begin, leaving aside a few that lie well before the rest."""
        first = self.feed.at[: 1 + max(CORRECTIONS, len(self.feed.at) // 100)]
        after_gaps = np.flatnonzero(np.diff(first) > 7 * _DAY) + 1
        start: np.datetime64 = first[after_gaps[-1] if len(after_gaps) else 0]
        return start

    @cached_property
    def cut_off(self) -> bool:
        """The feed now starts inside or after this window, and has dropped an event from before its start."""
        if not len(self.feed.at) or self.feed_start <= self.start:
            return False
        history = [measured for measured in (*self.before, self.previous or self.replaced) if measured]
        if self.feed_start < self.start + self.days * _DAY:
            # A new reading drops early events on purpose. It is blamed only if it leaves nothing of the window.
            history = [measured for measured in history if measured.reading_digest == self.reading]
        once = [as_instant(measured.first_event) for measured in history if measured.first_event]
        strays = self.feed.at[: np.searchsorted(self.feed.at, self.feed_start)]
        return any(at < self.feed_start and at not in strays for at in once)

    @property
    def starts_too_late(self) -> bool:
        """The feed is cut off, by more than its usual silence."""
        return self.cut_off and bool(self.feed_start > self.start + _DAY * max(1, round(self.usual_silence)))


def _on_one_day_of_the_month(times: Instants) -> bool:
    """Whether nearly all events come on one day of the month. A young feed shows this before it shows two gaps."""
    if len(times) < 2 * ENOUGH:
        return False
    first, last = times[[0, -1]].astype("datetime64[D]")
    midnights = np.arange(first, last + 2 * _DAY)
    events = np.diff(np.searchsorted(times, midnights.astype(times.dtype)))
    days = midnights[:-1] + _DAY  # so that a local 1st does not straddle two months in UTC
    by_day = np.bincount((days - days.astype("datetime64[M]")).astype(np.intp), events, minlength=2)
    return bool((by_day[1:] + by_day[:-1]).max() >= 0.95 * len(times))


def _receded(claim: Claim) -> Values | None:
    if claim.through >= claim.furthest:
        return None
    return {"through": claim.through, "furthest": claim.furthest}


RECEDED = Detector(
    "labels.receded",
    "The label feed is complete through {through}, after once declaring {furthest}. "
    "Nothing is scored until it recovers.",
    _receded,
    finding=LABELS_RECEDED,
)


def _ahead(claim: Claim) -> Values | None:
    return {"through": claim.through} if claim.through > claim.today else None


AHEAD = Detector(
    "labels.ahead",
    "The label feed claims to be complete through {through}, which is still to come. "
    "Only windows that end before its newest event count. Have it declare the last day that it really holds.",
    _ahead,
    finding=LABELS_AHEAD,
    overrulable=False,
)


def _outlived(window: Window) -> Values | None:
    if window.previous is None:
        return None
    if window.known is None:
        return {} if window.starts_too_late else None
    return {} if window.lost > CORRECTIONS and window.cut_off else None


OUTLIVED = Detector(
    "labels.outlived",
    "The label feed no longer reaches back to some batches. They stand as scored.",
    _outlived,
    finding=LABELS_OUTLIVED,
    overrulable=False,
)


def _not_covered(window: Window) -> Values | None:
    if window.previous is None and window.starts_too_late:
        return {"batch_date": window.check.batch_date}
    return None


NOT_COVERED = Detector(
    "labels.not_covered",
    "The label feed starts after the cutoff of {batch_date}, so it is not scored. Export further back.",
    _not_covered,
    finding=LABELS_LOST,
    overrulable=False,
)


def _empty(window: Window) -> Values | None:
    if window.known or len(window.events.keys):
        return None
    usual = median([measured.feed_events for measured in window.usual] or [0])
    if usual < ENOUGH or window.usual_silence >= window.days:
        return None
    return {"batch_date": window.check.batch_date, "usual": usual}


EMPTY = Detector(
    "labels.empty",
    "The label feed has no event for {batch_date}, where about {usual:,.0f} are usual, so it is not scored.",
    _empty,
    finding=LABELS_EMPTY,
)


def _lost(window: Window) -> Values | None:
    if window.known is None:
        return None
    allowed = max(CORRECTIONS, window.known.feed_events / 4) if len(window.feed.at) else 0
    if window.lost <= allowed:
        return None
    return {"batch_date": window.check.batch_date, "lost": window.lost, "known": window.known.feed_events}


LOST = Detector(
    "labels.lost",
    "The label feed has lost {lost:,} of {known:,} events for {batch_date}. It is not scored again.",
    _lost,
    finding=LABELS_LOST,
)


def _lost_beside_blanks(window: Window) -> Values | None:
    return _lost(window) if len(window.feed.undated) >= window.lost else None


LOST_BESIDE_BLANKS = Detector(
    "labels.lost_beside_blanks",
    "The label feed has lost {lost:,} of {known:,} events for {batch_date}, and has rows with no date. It is not "
    "scored again. If a reactivation blanks the cancellation date, export a log that keeps every cancellation.",
    _lost_beside_blanks,
    finding=LABELS_LOST,
)

CLAIM_DETECTORS = (RECEDED, AHEAD)
WINDOW_DETECTORS = (OUTLIVED, NOT_COVERED, EMPTY, LOST_BESIDE_BLANKS, LOST)  # the first that fires is reported
