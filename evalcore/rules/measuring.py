"""Decides, for one window of one batch, whether the feed can be trusted and whether a new revision is due."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from evalcore.config import Config
from evalcore.digest import digest
from evalcore.rules import doubts, feed
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.feed import Window
from evalcore.rules.holdout import Assignments, as_instant
from evalcore.rules.labels import basis_of, in_window, outcomes_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.scorecard import method_digest
from evalcore.rules.windows import local_instant, window


def window_of(
    check: Check, days: int, labels: Events, measured: Mapping[int, Measurement], programme: Programme, config: Config
) -> Window:
    """`measured` holds the latest revisions of this kind, by check id."""
    earlier = [measured[c.id] for c in programme.batches.values() if c.sunday < check.sunday and c.id in measured]
    replaced = max((n for n, each in measured.items() if each.sunday == check.sunday and n != check.id), default=0)
    start, events = as_instant(local_instant(check.sunday, config.zone)), in_window(labels, check.sunday, days, config)
    return Window(check, days, start, events, labels, measured.get(check.id), earlier, measured.get(replaced))


def inputs_digest(due: Window, assigned: Assignments, method: str, config: Config) -> str:
    """Changes whenever the window's figures could, without reading the batch."""
    events, sunday = due.events, due.check.sunday
    released = int((assigned.at < as_instant(window(sunday, due.days, config.zone)[1])).sum())
    keys = (np.sort(events.keys[rows]).data for rows in (events.suspended, ~events.suspended))
    # Leaving out the rows that were passed over may clear a doubt.
    unusable = len(due.feed.undated) + len(events.unnamed) if due.previous and due.previous.doubt else None
    return digest(*keys, released, unusable, basis_of(assigned, sunday, due.days, config), method)[:16]


def measure(
    due: Window,
    batch: Batch,
    assigned: Assignments,
    *,
    now: datetime,
    known_at: datetime,
    trusted: bool,
    config: Config,
) -> tuple[Measurement, Outcomes] | None:
    """The next revision, or None if it would repeat the last. `known_at` is from when new labels count as known."""
    sunday, previous = due.check.sunday, due.previous
    outcomes = outcomes_of(batch, due.events, assigned, sunday, due.days, config)
    # Losses count from the most ever seen, so that many small ones cannot wear a window down.
    kept = None if trusted else due.known
    firsts = [at.replace(tzinfo=UTC) for at in due.events.at[:1].tolist()]
    measured = Measurement(
        check_id=due.check.id,
        sunday=sunday,
        days=due.days,
        revision=previous.revision + 1 if previous else 1,
        at=now,
        known_at=known_at,
        outcomes_digest=outcomes.digest(),
        method_digest=method_digest(config),
        policy_digest=config.digest,
        basis=basis_of(assigned, sunday, due.days, config),
        doubt=None if trusted else doubts.doubt(due, batch, outcomes, config),
        rows=len(batch),
        excluded=int(outcomes.excluded.sum()),
        positives=int(outcomes.churned.sum()),
        feed_events=max(feed.customers_in(due.events), kept.feed_events if kept else 0),
        first_event=min(filter(None, [*firsts, kept.first_event if kept else None]), default=None),
        low_score_events=doubts.low_score_events(batch, outcomes, config),
    )
    if previous is None or previous.outcomes_digest != measured.outcomes_digest:
        return measured, outcomes
    # The same labels keep their standing: no new doubt falls on them.
    measured = replace(measured, known_at=previous.known_at, doubt=previous.doubt and measured.doubt)
    old, new = ((m.method_digest, m.basis, bool(m.doubt), trusted and m.feed_events) for m in (previous, measured))
    return None if old == new else (measured, outcomes)
