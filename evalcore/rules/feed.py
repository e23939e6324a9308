"""Tells a failing label feed from a failing model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import sqrt
from statistics import median

import numpy as np

from evalcore.config import Config
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.holdout import as_instant
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.scorecards import FeedReading, Measurement

_ACCEPT = "If the feed is right, run `churnwatch evaluate --accept-labels`."
_ENOUGH = 10  # events; that none come when this many are usual is no accident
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

    @property
    def usual(self) -> list[Measurement]:
        return [each for each in self.earlier if not each.doubt][-_USUAL_WEEKS:]

    @property
    def usual_silence(self) -> float:
        """How many days the feed may go without an event, as between billing days. One outage does not count."""
        around = np.searchsorted(self.feed.at, [self.start - 120 * _DAY, self.start + (self.days + 35) * _DAY])
        gaps = np.sort(np.diff(self.feed.at[slice(*around)]) / _DAY)
        return 1.25 * float(gaps[-2]) if len(gaps) > 1 else 0.0

    @property
    def cut_off(self) -> bool:
        """The feed now starts inside or after this window, and once started earlier."""
        known = [each.first_event for each in (*self.earlier, self.previous) if each and each.first_event]
        return bool(len(self.feed.at) and known and self.feed.at[0] > max(self.start, as_instant(min(known))))


def customers_in(events: Events) -> int:
    return len(np.unique(events.keys))


def low_score_events(batch: Batch, outcomes: Outcomes, config: Config) -> float:
    scores, churned = batch.scores[~outcomes.excluded], outcomes.churned[~outcomes.excluded]
    if not len(scores):
        return 0.0
    share = float(churned[scores <= np.quantile(scores, 0.8)].mean())
    return share if config.labels.churn_is == "event" else 1 - share


def receding(complete_through: date, previous: FeedReading | None) -> Finding | None:
    if previous is None or complete_through >= previous.furthest:
        return None
    message = f"The label feed is complete through {complete_through}, after once declaring {previous.furthest}."
    return Finding("labels_receded", "review", f"{message} Nothing is scored until it recovers. {_ACCEPT}")


def running_ahead(complete_through: date, today: date) -> Finding | None:
    if complete_through <= today:
        return None
    message = f"The label feed claims to be complete through {complete_through}, which is still to come."
    return Finding("labels_ahead", "review", f"{message} Have it declare the last day that it really holds.")


def doubted(measured: Sequence[Measurement]) -> list[Finding]:
    doubts = [each for each in measured if each.doubt]
    if not doubts:
        return []
    which = f"{len(doubts)} batches from {doubts[0].sunday}" if len(doubts) > 1 else doubts[0].sunday
    message = f"The labels of {which} are in doubt, and judge no model: {doubts[0].doubt}. {_ACCEPT}"
    return [Finding("labels_doubted", "review", message)]


def objection(due: Window, *, accepted: bool) -> Finding | None:
    """Why the window must not be measured on this feed. A person can accept any feed that still covers it."""
    previous, sunday = due.previous, due.check.sunday
    if previous is None or previous.days != due.days:
        if due.cut_off and due.feed.at[0] > due.start + _DAY * max(1, round(due.usual_silence)):
            message = f"The label feed starts after the cutoff of {sunday}, so it is not scored. Export further back."
            return Finding("labels_lost", "review", message)
        usual = median([each.feed_events for each in due.usual] or [0])
        if accepted or len(due.events.keys) or usual < _ENOUGH or due.usual_silence >= due.days:
            return None
        message = f"The label feed has no event for {sunday}, where about {usual:,.0f} are usual, so it is not scored."
        return Finding("labels_empty", "review", f"{message} {_ACCEPT}")
    lost = previous.feed_events - customers_in(due.events)
    if lost > _CORRECTIONS and due.cut_off:
        return OUTLIVED
    if accepted or lost <= (max(_CORRECTIONS, previous.feed_events / 4) if len(due.feed.at) else 0):
        return None
    message = f"The label feed has lost {lost:,} of {previous.feed_events:,} events for {sunday}."
    return Finding("labels_lost", "review", f"{message} The scorecard stands. {_ACCEPT}")


def doubt(due: Window, batch: Batch, outcomes: Outcomes, config: Config) -> str | None:
    """Why these labels look more like a fault of the feed than like the customers' doing."""
    by_event, usual, days = config.labels.churn_is == "event", due.usual, due.days
    rows, churners = int((~outcomes.excluded).sum()), int(outcomes.churned.sum())
    matched = churners if by_event else rows - churners
    if not matched and days == config.labels.horizon_days:
        scored = float(batch.scores[~outcomes.excluded].sum())
        if (scored if by_event else rows - scored) >= _ENOUGH and (len(due.events.at) or due.usual_silence < days):
            return "no event in the label feed matches a customer of the batch: the feed is empty, or its ids differ"
    rates = [each.positives / max(each.rows - each.excluded, 1) for each in usual]
    expected = rows * median([rate if by_event else 1 - rate for rate in rates] or [0])
    if expected < _ENOUGH or matched > min(0.85 * expected, expected - 2 * sqrt(expected)):
        return None
    # A failing feed thins out every range of scores. A failing model empties only the top.
    if 0 < 0.9 * median(each.low_score_events for each in usual) <= low_score_events(batch, outcomes, config):
        return None
    said, quiet = f"{matched:,} customers have an event where about {expected:,.0f} are usual", due.usual_silence
    if matched < expected / 4 and matched < expected - 4 * sqrt(expected) and quiet < max(days, 10):
        return f"only {said}: part of the feed is missing, or its ids differ"
    silence = float(np.diff(np.concatenate([[due.start], due.events.at, [due.start + days * _DAY]])).max() / _DAY)
    if silence >= max(4, quiet) and expected * silence / days >= _ENOUGH:
        return f"the label feed is silent for {silence:.0f} days of the window, and {said}"
    return None
