"""What the label feed must not do, and when a window is therefore not measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from statistics import median
from zoneinfo import ZoneInfo

import numpy as np

from evalcore.rules.batch import Events
from evalcore.rules.holdout import as_instant
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.scorecards import FeedReading, Measurement
from evalcore.rules.windows import DAY, local_day

_ACCEPT = "If the feed is right, run `churnwatch evaluate --accept-labels`."
ENOUGH = 10  # events; that none come when this many are usual is no accident
_CORRECTIONS = 3  # events that any window may lose
_USUAL_WEEKS = 4
_DAY = np.timedelta64(1, "D")

OUTLIVED = Finding(
    "labels_outlived", "note", "The label feed no longer reaches back to some batches. They stand as scored."
)


@dataclass(frozen=True)
class Window:
    """A mature window of one batch, beside the whole feed and what has been measured of windows of its kind."""

    check: Check
    days: int
    start: np.datetime64
    events: Events  # those inside it
    feed: Events
    previous: Measurement | None
    earlier: Sequence[Measurement]  # of the batches before it
    replaced: Measurement | None = None  # of an earlier check of the same Sunday

    @property
    def known(self) -> Measurement | None:
        """What the feed once held for this very window."""
        last = self.previous or self.replaced
        return last if last and last.days == self.days else None

    @property
    def usual(self) -> list[Measurement]:
        return [each for each in self.earlier if not each.doubt][-_USUAL_WEEKS:]

    @cached_property
    def usual_silence(self) -> float:
        """How many days the feed may go without an event, as between billing days. One outage does not count."""
        if not len(self.feed.at):
            return 0.0
        end = max(self.start + (self.days + 35) * _DAY, self.feed_start + 100 * _DAY)
        gaps = np.sort(
            np.diff(self.feed.at[slice(*np.searchsorted(self.feed.at, [self.start - 120 * _DAY, end]))]) / _DAY
        )
        return 1.25 * float(gaps[-2]) if len(gaps) > 1 else 0.0

    @cached_property
    def feed_start(self) -> np.datetime64:
        """When the events of a feed that has any begin, leaving aside a few that lie well before the rest."""
        first = self.feed.at[: 1 + max(_CORRECTIONS, len(self.feed.at) // 100)]
        after_gaps = np.flatnonzero(np.diff(first) > 7 * _DAY) + 1
        start: np.datetime64 = first[after_gaps[-1] if len(after_gaps) else 0]
        return start

    @property
    def cut_off(self) -> bool:
        """The feed now starts inside or after this window, and has dropped an event from before its start."""
        if not len(self.feed.at) or (start := self.feed_start) <= self.start:
            return False
        measured = (*self.earlier, self.previous or self.replaced)
        once = [as_instant(each.first_event) for each in measured if each and each.first_event]
        strays = self.feed.at[: np.searchsorted(self.feed.at, start)]
        return any(at < start and at not in strays for at in once)


def customers_in(events: Events) -> int:
    return len(np.unique(events.keys))


def receding(complete_through: date, previous: FeedReading | None) -> Finding | None:
    if previous is None or complete_through >= previous.furthest:
        return None
    message = f"The label feed is complete through {complete_through}, after once declaring {previous.furthest}."
    return Finding("labels_receded", "review", f"{message} Nothing is scored until it recovers. {_ACCEPT}")


def reach(events: Events, now: datetime, zone: ZoneInfo) -> date:
    """How far a feed is believed if it declares a day still to come. It may have stalled, so its events must show."""
    newest = events.at[events.at <= as_instant(now)][-1:].tolist()
    return local_day(newest[0].replace(tzinfo=UTC), zone) - DAY if newest else date.min


def running_ahead(complete_through: date, today: date) -> Finding | None:
    if complete_through <= today:
        return None
    message = f"The label feed claims to be complete through {complete_through}, which is still to come."
    remedy = "Have it declare the last day that it really holds."
    return Finding("labels_ahead", "review", f"{message} Only windows that end before its newest event count. {remedy}")


def doubted(measured: Sequence[Measurement]) -> list[Finding]:
    doubts = [each for each in measured if each.doubt]
    if not doubts:
        return []
    which = f"{len(doubts)} batches from {doubts[0].sunday}" if len(doubts) > 1 else doubts[0].sunday
    message = f"The labels of {which} are in doubt, and judge no model: {doubts[0].doubt}. {_ACCEPT}"
    return [Finding("labels_doubted", "review", message)]


def objection(due: Window, *, accepted: bool) -> Finding | None:
    """Why the window must not be measured on this feed. A person can accept any feed that still covers it."""
    known, sunday, first_time = due.known, due.check.sunday, due.known is None or due.previous is None
    if first_time and due.cut_off and due.feed_start > due.start + _DAY * max(1, round(due.usual_silence)):
        message = f"The label feed starts after the cutoff of {sunday}, so it is not scored. Export further back."
        return OUTLIVED if due.previous else Finding("labels_lost", "review", message)
    if known is None:
        usual = median([each.feed_events for each in due.usual] or [0])
        if accepted or len(due.events.keys) or usual < ENOUGH or due.usual_silence >= due.days:
            return None
        message = f"The label feed has no event for {sunday}, where about {usual:,.0f} are usual, so it is not scored."
        return Finding("labels_empty", "review", f"{message} {_ACCEPT}")
    lost = known.feed_events - customers_in(due.events)
    if lost > _CORRECTIONS and due.cut_off and not first_time:
        return OUTLIVED
    if accepted or lost <= (max(_CORRECTIONS, known.feed_events / 4) if len(due.feed.at) else 0):
        return None
    message = f"The label feed has lost {lost:,} of {known.feed_events:,} events for {sunday}."
    return Finding("labels_lost", "review", f"{message} It is not scored again. {_ACCEPT}")
