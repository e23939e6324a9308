"""Decides, for one window of one batch, whether a new revision is due. Suspect labels never replace trusted ones."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Events, Outcomes
from evalcore.rules.contact.holdout import Assignments, as_instant
from evalcore.rules.labels import trust
from evalcore.rules.labels.doubts import JoinedWindow
from evalcore.rules.labels.feed_health import Window
from evalcore.rules.labels.outcomes import basis_of, in_window, reading_digest
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.scorecards.scorecard import method_digest


def window_of(check: Check, days: int, labels: Events, history: History, config: Config) -> Window:
    """A batch's window of `days`: the early one if that is `labels.early_days`, and otherwise the full one."""
    early = days == config.labels.early_days < config.labels.horizon_days
    latest: Mapping[int, Measurement] = history.early_scores if early else history.scorecards
    earlier_checks = [other for other in history.batches.values() if other.batch_date < check.batch_date]
    same_date = [measured.check_id for measured in latest.values() if measured.batch_date == check.batch_date]
    superseded = [check_id for check_id in same_date if check_id != check.id]
    everything: list[Measurement] = [*history.scorecards.values(), *history.early_scores.values()]
    reading = reading_digest(config)
    return Window(
        check=check,
        days=days,
        start=as_instant(config.schedule.instant(check.batch_date)),
        events=in_window(labels, check.batch_date, days, config),
        feed=labels,
        reading=reading,
        previous=latest.get(check.id),
        replaced=latest[max(superseded)] if superseded else None,
        before=[latest[other.id] for other in earlier_checks if other.id in latest],
        accepted=[measured for measured in everything if measured.accepted and measured.reading_digest == reading],
    )


def inputs_digest(window: Window, assigned: Assignments, method: str, config: Config) -> str:
    """Changes whenever the window's figures could, without reading the batch."""
    events, batch_date = window.events, window.check.batch_date
    _, window_end = config.schedule.window(batch_date, window.days)
    released = assigned.count_before(window_end)
    # Keys are hashes, so their sum changes with any event that comes or goes, and not with the order of the rows.
    every_event = len(events.keys), int(events.keys.sum())
    suspensions = int(events.keys[events.suspended].sum())
    remedies = None
    if window.previous and window.previous.doubt:
        # Leaving out the rows that were passed over may clear the doubt, and so may correcting times.
        remedies = len(window.feed.undated) + len(events.unnamed), int((events.keys * events.at.view(np.uint64)).sum())
    basis = basis_of(assigned, batch_date, window.days, config)
    return digest(every_event, suspensions, released, remedies, basis, method)[:16]


def unjudged(
    check: Check, days: int, outcomes: Outcomes, *, assigned: Assignments, now: datetime, config: Config
) -> Measurement:
    """What the outcomes alone tell of a window. `measure` fills in what depends on the feed and on earlier windows."""
    return Measurement(
        check_id=check.id,
        batch_date=check.batch_date,
        days=days,
        revision=1,
        at=now,
        known_at=now,
        outcomes_digest=outcomes.digest(),
        method_digest=method_digest(config),
        policy_digest=config.digest,
        basis=basis_of(assigned, check.batch_date, days, config),
        doubt=None,
        rows=len(outcomes.churned),
        excluded=int(outcomes.excluded.sum()),
        positives=int(outcomes.churned.sum()),
        feed_events=0,
        first_event=None,
        low_score_events=0.0,
    )


def settled_outcomes(window: Window, assigned: Assignments, config: Config, *, accept: bool) -> str | None:
    """The digest of the outcomes for which `measure` is sure to find no revision due, if there are such."""
    previous = window.previous
    if accept or previous is None or previous.doubt or window.known is None:
        return None
    basis = basis_of(assigned, window.check.batch_date, window.days, config)
    if (previous.method_digest, previous.basis) != (method_digest(config), basis):
        return None
    return previous.outcomes_digest


def measure(
    joined: JoinedWindow, draft: Measurement, *, known_at: datetime, accept: bool = False
) -> Measurement | Fact | None:
    """The next revision; or the suspicion for which the trusted one stays; or None if it would repeat the last.

    `draft` is the window `unjudged`, and `known_at` is from when new labels count as known. With `accept`, a person
    vouches for the feed as it is.
    """
    window = joined.window
    batch_date, previous, outcomes_digest = window.check.batch_date, window.previous, draft.outcomes_digest
    suspicion, accepted = trust.judge(joined, accept=accept)
    if suspicion and previous and not previous.doubt and previous.days == window.days:
        if previous.outcomes_digest != outcomes_digest:
            return replace(suspicion, values={**suspicion.values, "batch_date": batch_date})
        suspicion = None  # labels that were trusted stay so

    # Losses count from the most ever seen, so that many small ones cannot wear a window down.
    feed_events = window.customers
    first_events = [at.replace(tzinfo=UTC) for at in window.events.at[:1].tolist()]
    if window.known and not accept:
        feed_events = max(feed_events, window.known.feed_events)
        if window.known.first_event:
            first_events.append(window.known.first_event)
    measured = replace(
        draft,
        revision=previous.revision + 1 if previous else 1,
        known_at=known_at,
        doubt=suspicion,
        feed_events=feed_events,
        first_event=min(first_events, default=None),
        low_score_events=joined.low_score_events,
        accepted=accepted,
        reading_digest=window.reading,
        counts=joined.counts,
    )
    if previous is None or previous.outcomes_digest != outcomes_digest:
        return measured
    if _standing(previous) == _standing(measured) and not (accept and previous.feed_events != feed_events):
        return None
    return replace(measured, known_at=previous.known_at)


def _standing(measured: Measurement) -> tuple[object, ...]:
    """A revision of unchanged labels is recorded only if one of these has changed."""
    return measured.method_digest, measured.basis, bool(measured.doubt), measured.accepted
