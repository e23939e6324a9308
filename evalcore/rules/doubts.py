"""Tells a failing label feed from a failing model. A measurement in doubt is shown, and judges no model."""

from math import sqrt
from statistics import median

import numpy as np

from evalcore.config import Config
from evalcore.rules.batch import Batch, Outcomes, among, customer_keys, positions, unpadded
from evalcore.rules.continuity import SAMPLE_ROWS
from evalcore.rules.feed import ENOUGH, Window

_DAY = np.timedelta64(1, "D")
_SILENT_DAYS = 4


def doubt(due: Window, batch: Batch, outcomes: Outcomes, config: Config) -> str | None:
    """Why these labels look more like a fault of the feed than like the customers' doing."""
    return (
        _lost_zeros(due, batch)
        or _too_few(due, batch, outcomes, config)
        or _late_start(due, batch)
        or ((_lost_dates(due, batch) or _lost_ids(due)) if config.labels.churn_is == "event" else None)
    )


def low_score_events(batch: Batch, outcomes: Outcomes, config: Config) -> float:
    scores, churned = batch.scores[~outcomes.excluded], outcomes.churned[~outcomes.excluded]
    if not len(scores):
        return 0.0
    share = float(churned[scores <= np.quantile(scores, 0.8)].mean())
    return share if config.labels.churn_is == "event" else 1 - share


def _too_few(due: Window, batch: Batch, outcomes: Outcomes, config: Config) -> str | None:
    by_event, usual, days = config.labels.churn_is == "event", due.usual, due.days
    rows, churners = int((~outcomes.excluded).sum()), int(outcomes.churned.sum())
    matched = churners if by_event else rows - churners
    if not matched and days == config.labels.horizon_days:
        scored = float(batch.scores[~outcomes.excluded].sum())
        if (scored if by_event else rows - scored) >= ENOUGH and (len(due.events.at) or due.usual_silence < days):
            return "no event in the label feed matches a customer of the batch: the feed is empty, or its ids differ"
    rates = [each.positives / max(each.rows - each.excluded, 1) for each in usual]
    expected = rows * median([rate if by_event else 1 - rate for rate in rates] or [0])
    if not _clearly_fewer(matched, expected):
        return None
    # A failing feed thins out every range of scores. A failing model empties only the top.
    if 0 < 0.9 * median(each.low_score_events for each in usual) <= low_score_events(batch, outcomes, config):
        return None
    said, quiet = f"{matched:,} customers have an event where about {expected:,.0f} are usual", due.usual_silence
    if matched < expected / 4 and matched < expected - 4 * sqrt(expected) and quiet < max(days, 10):
        return f"only {said}: part of the feed is missing, or its ids differ"
    silence = float(np.diff(np.concatenate([[due.start], due.events.at, [due.start + days * _DAY]])).max() / _DAY)
    if silence >= max(_SILENT_DAYS, quiet) and expected * silence / days >= ENOUGH:
        return f"the label feed is silent for {silence:.0f} days of the window, and {said}"
    return None


def _late_start(due: Window, batch: Batch) -> str | None:
    """With no usual level yet, the window is held against the first stretch of its length that the feed does cover."""
    feed = due.feed
    late = float((due.feed_start - due.start) / _DAY) if len(feed.at) else 0
    if due.usual or late < _SILENT_DAYS or late < due.usual_silence:
        return None
    covered = feed.keys[slice(*np.searchsorted(feed.at, [due.feed_start, due.feed_start + due.days * _DAY]))]
    matched, expected = (int(among(batch.keys, keys).sum()) for keys in (due.events.keys, covered))
    if not _clearly_fewer(matched, expected):
        return None
    return f"the label feed starts {late:.0f} days after the cutoff, so it must be exported further back"


def _lost_zeros(due: Window, batch: Batch) -> str | None:
    """`007` is not `7`, but many ids that match only without their zeros have been through a spreadsheet."""
    events, keys, ids = due.events, batch.keys[:SAMPLE_ROWS], batch.ids[:SAMPLE_ROWS]
    if (bare_ids := unpadded(ids)) is None and events.unpadded_keys is None:
        return None
    bare = keys if bare_ids is None else np.sort(customer_keys(bare_ids))
    rows, alike = positions(bare, events.keys if events.unpadded_keys is None else events.unpadded_keys)
    known = positions(batch.keys, events.keys[alike])[1]
    nearly, exactly = len(np.unique(rows[~known])), len(np.unique(rows[known]))
    if nearly < max(3, 0.02 * exactly):
        return None
    share = nearly / (nearly + exactly)
    return f"{share:.0%} of the customers with an event match only if leading zeros are ignored, so export ids as text"


def _lost_dates(due: Window, batch: Batch) -> str | None:
    """A table of all customers has no date for those who stayed. In a log of events, a row with none is a lost one."""
    feed = due.feed
    if len(feed.undated) < ENOUGH:
        return None
    dated = among(batch.keys, feed.keys)
    lost, leavers = int((among(batch.keys, feed.undated) & ~dated).sum()), int(dated.sum())
    if lost < max(ENOUGH, 0.1 * (lost + leavers)) or lost > (len(batch) - leavers) / 2:
        return None
    return f"{lost:,} of its customers are in the label feed with no date, so fill those in or leave their rows out"


def _lost_ids(due: Window) -> str | None:
    """A purchase may be a guest's, but a cancellation is always some customer's."""
    lost = len(due.events.unnamed)
    if lost < max(ENOUGH, 0.1 * (lost + len(due.events.keys))):
        return None
    return f"{lost:,} events of the window have no customer id, so fill those in or leave their rows out"


def _clearly_fewer(matched: int, expected: float) -> bool:
    return expected >= ENOUGH and matched <= min(0.85 * expected, expected - 2 * sqrt(expected))
