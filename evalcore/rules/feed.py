"""Tells a failing label feed from a failing model."""

from collections.abc import Sequence
from datetime import date
from math import sqrt
from statistics import median

import numpy as np

from evalcore.config import Config
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.holdout import as_instant
from evalcore.rules.records.checks import Action, Finding
from evalcore.rules.records.scorecards import FeedReading, Measurement
from evalcore.rules.windows import window

ACCEPT = "If the feed is right, run `churnwatch evaluate --accept-labels`."
_ENOUGH = 10  # events; that none come when this many are usual is no accident
_USUAL_WEEKS = 4
_RECENT_DAYS = 90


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
    return Finding("labels_receded", "review", f"{message} Nothing is scored until it recovers. {ACCEPT}")


def running_ahead(complete_through: date, today: date) -> Finding | None:
    if complete_through <= today:
        return None
    message = f"The label feed claims to be complete through {complete_through}, which is still to come."
    return Finding("labels_ahead", "review", f"{message} Have it declare the last day that it really holds.")


def loss(events: Events, previous: Measurement, feed: Events, today: date, config: Config) -> Finding | None:
    """A window that has lost many of its events keeps its scorecard: the feed was cut, not corrected."""
    lost = previous.feed_events - customers_in(events)
    starts_late = not len(feed.at) or feed.at[0] > as_instant(window(previous.sunday, 1, config.zone)[1])
    if lost <= (0 if not len(feed.at) else 3 if starts_late else max(5, previous.feed_events / 4)):
        return None
    # A feed that keeps only its last months is no fault.
    action: Action = (
        "note" if starts_late and len(feed.at) and (today - previous.sunday).days > _RECENT_DAYS else "review"
    )
    message = f"The label feed has lost {lost:,} of {previous.feed_events:,} events for {previous.sunday}."
    return Finding("labels_lost", action, f"{message} The scorecard stands. {ACCEPT}")


def emptiness(events: Events, sunday: date, earlier: Sequence[Measurement]) -> Finding | None:
    usual = median([each.feed_events for each in _usual(earlier)] or [0])
    if len(events.keys) or usual < _ENOUGH:
        return None
    message = f"The label feed has no event for {sunday}, where about {usual:,.0f} are usual, so it is not scored."
    return Finding("labels_empty", "review", f"{message} {ACCEPT}")


def doubt(
    batch: Batch,
    outcomes: Outcomes,
    events: Events,
    sunday: date,
    days: int,
    earlier: Sequence[Measurement],
    config: Config,
) -> str | None:
    """Why these labels look more like a fault of the feed than like the customers' doing."""
    by_event = config.labels.churn_is == "event"
    rows, churners = int((~outcomes.excluded).sum()), int(outcomes.churned.sum())
    matched = churners if by_event else rows - churners
    if not matched and days == config.labels.horizon_days:
        scored = float(batch.scores[~outcomes.excluded].sum())
        if (scored if by_event else rows - scored) >= _ENOUGH:
            return "no event in the label feed matches a customer of the batch: the feed is empty, or its ids differ"
    rates = [each.positives / max(each.rows - each.excluded, 1) for each in _usual(earlier)]
    expected = rows * median([rate if by_event else 1 - rate for rate in rates] or [0])
    if expected < _ENOUGH or matched > min(0.85 * expected, expected - 2 * sqrt(expected)):
        return None
    # A failing feed thins out every range of scores. A failing model empties only the top.
    if 0 < 0.9 * median(each.low_score_events for each in _usual(earlier)) <= low_score_events(batch, outcomes, config):
        return None
    said = f"{matched:,} customers have an event where about {expected:,.0f} are usual"
    if matched < expected / 4 and matched < expected - 4 * sqrt(expected):
        return f"only {said}: part of the feed is missing, or its ids differ"
    start, end = (as_instant(edge) for edge in window(sunday, days, config.zone))
    silence = float(np.diff(np.concatenate([[start], events.at, [end]])).max() / np.timedelta64(1, "D"))
    if silence >= 4 and expected * silence / days >= _ENOUGH:
        return f"the label feed is silent for {silence:.0f} days of the window, and {said}"
    return None


def _usual(earlier: Sequence[Measurement]) -> list[Measurement]:
    return [each for each in earlier if not each.doubt][-_USUAL_WEEKS:]
