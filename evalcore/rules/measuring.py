"""Decides, for one window of one batch, whether the feed can be trusted and whether a new revision is due."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from evalcore.config import Config
from evalcore.digest import digest
from evalcore.rules import feed
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.holdout import Assignments, as_instant
from evalcore.rules.labels import basis_of, in_window, outcomes_of
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.scorecard import method_digest
from evalcore.rules.windows import local_day, window


@dataclass(frozen=True)
class Window:
    """A mature window of one batch, beside what has been measured of windows of its kind."""

    check: Check
    days: int
    events: Events  # those inside it
    previous: Measurement | None
    earlier: Sequence[Measurement]  # of the batches before it


def window_of(check: Check, days: int, labels: Events, measured: Sequence[Measurement], config: Config) -> Window:
    """`measured` holds the latest revisions of this kind, oldest batch first."""
    previous = next((each for each in measured if each.check_id == check.id), None)
    earlier = [each for each in measured if each.sunday < check.sunday]
    return Window(check, days, in_window(labels, check.sunday, days, config), previous, earlier)


def inputs_digest(due: Window, assigned: Assignments, method: str, config: Config) -> str:
    """Changes whenever the window's figures could, without reading the batch."""
    events, sunday = due.events, due.check.sunday
    released = int((assigned.at < as_instant(window(sunday, due.days, config.zone)[1])).sum())
    keys = (np.sort(events.keys[rows]).data for rows in (events.suspended, ~events.suspended))
    return digest(*keys, released, basis_of(assigned, sunday, due.days, config), method)[:16]


def objection(due: Window, labels: Events, now: datetime, config: Config) -> Finding | None:
    """Why the window must not be measured on this feed."""
    if due.previous is None:
        return feed.emptiness(due.events, due.check.sunday, due.earlier)
    if due.previous.days != due.days:
        return None
    return feed.loss(due.events, due.previous, labels, local_day(now, config.zone), config)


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
    """The next revision, or None if it would repeat the last. `known_at` is when first labels became available."""
    sunday, previous = due.check.sunday, due.previous
    outcomes = outcomes_of(batch, due.events, assigned, sunday, due.days, config)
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
        doubt=None if trusted else feed.doubt(batch, outcomes, due.events, sunday, due.days, due.earlier, config),
        rows=len(batch),
        excluded=int(outcomes.excluded.sum()),
        positives=int(outcomes.churned.sum()),
        feed_events=feed.customers_in(due.events),
        low_score_events=feed.low_score_events(batch, outcomes, config),
    )
    if previous is None:
        return measured, outcomes
    if previous.outcomes_digest != measured.outcomes_digest:
        return replace(measured, known_at=now), outcomes
    # The same labels keep their standing: no new doubt falls on them.
    measured = replace(measured, known_at=previous.known_at, doubt=previous.doubt and measured.doubt)
    same = (previous.method_digest, previous.basis, bool(previous.doubt))
    return None if same == (measured.method_digest, measured.basis, bool(measured.doubt)) else (measured, outcomes)
