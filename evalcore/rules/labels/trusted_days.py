"""Which days of the label feed can be relied on, for figures that reach past one label window."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise
from typing import Literal

from evalcore.config.schema import Config
from evalcore.rules.batch import Events
from evalcore.rules.labels import trust
from evalcore.rules.labels.feed_health import NOT_COVERED, OUTLIVED, Feed
from evalcore.rules.labels.revisions import window_of
from evalcore.rules.records.history import History
from evalcore.rules.schedule import last_day

Gap = Literal["incomplete", "dropped", "doubted"]

_NO_CHECK = 0


@dataclass(frozen=True)
class TrustedDays:
    """The feed's events, and the local days on which the absence of one means something."""

    events: Events
    since: date  # the feed has dropped the events of earlier days
    through: date
    doubted: tuple[tuple[date, date], ...]  # the first and last day of each suspect window

    def gap(self, first: date, last: date) -> Gap | None:
        """Why the days from `first` to `last` cannot be relied on. None if all of them can."""
        if last > self.through:
            return "incomplete"
        if first < self.since:
            return "dropped"
        if any(start <= last and first <= end for start, end in self.doubted):
            return "doubted"
        return None


def trusted_days(feed: Feed, history: History, *, since: date, now: datetime, config: Config) -> TrustedDays:
    """Judges the days from the batch date `since` on, which must have a check.

    A day is complete once the feed declares it so and an evaluation has seen that. It is trusted unless it lies in a
    window that a scorecard doubts, that was refused one, or that the feed as it is now would be refused one for.
    """
    schedule, days, events = config.schedule, config.labels.horizon_days, feed.events()
    evaluated = history.feed.furthest if history.feed else date.min
    through = min(feed.believed_through(now, config.zone), evaluated)
    feed_faulted = history.feed is not None and any(finding.action != "note" for finding in history.feed.findings)
    reaches_back_to, doubted = date.min, []
    checked = [batch_date for batch_date in history.batches if batch_date >= since]  # under any earlier schedule too
    batch_dates = sorted({*checked, *schedule.between(since, max(since, through))})
    for batch_date, following in pairwise([*batch_dates, date.max]):
        check = history.batches.get(batch_date)
        card = history.scorecards.get(check.id) if check else None
        early = history.early_scores.get(check.id) if check else None
        measured = card or early
        if measured and measured.doubt:
            doubted.append((batch_date, last_day(batch_date, measured.days)))
        if last_day(batch_date, days) > through:
            continue
        # A date with no batch has no scorecard, but the detectors that need no batch can still judge its window.
        stand_in = replace(history.batches[since], id=_NO_CHECK, batch_date=batch_date)
        window = window_of(check or stand_in, days, events, history, config)
        objection = trust.objection(window)
        unscored = check is not None and check.scoreable and card is None and batch_date >= history.pruned_before
        if window.starts_too_late or (objection and objection.code in (OUTLIVED.code, NOT_COVERED.code)):
            reaches_back_to = following
        elif objection or (unscored and feed_faulted):
            doubted.append((batch_date, last_day(batch_date, days)))
    return TrustedDays(events, reaches_back_to, through, tuple(doubted))
