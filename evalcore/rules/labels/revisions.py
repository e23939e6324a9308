"""Decides, for one window of one batch, whether a new revision is due. Suspect labels never replace trusted ones."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Events
from evalcore.rules.contact.holdout import Assignments, as_instant
from evalcore.rules.labels import trust
from evalcore.rules.labels.doubts import Evidence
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
    same_sunday = [n for n, measured in latest.items() if measured.batch_date == check.batch_date and n != check.id]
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
        replaced=latest[max(same_sunday)] if same_sunday else None,
        before=[latest[other.id] for other in earlier_checks if other.id in latest],
        accepted=[measured for measured in everything if measured.accepted and measured.reading_digest == reading],
    )


def inputs_digest(due: Window, assigned: Assignments, method: str, config: Config) -> str:
    """Changes whenever the window's figures could, without reading the batch."""
    events, batch_date = due.events, due.check.batch_date
    released = int((assigned.at < as_instant(config.schedule.window(batch_date, due.days)[1])).sum())
    keys = (np.sort(events.keys[rows]).data for rows in (events.suspended, ~events.suspended))
    # Leaving out the rows that were passed over may clear a doubt.
    unusable = len(due.feed.undated) + len(events.unnamed) if due.previous and due.previous.doubt else None
    return digest(*keys, released, unusable, basis_of(assigned, batch_date, due.days, config), method)[:16]


def measure(
    evidence: Evidence, assigned: Assignments, *, now: datetime, known_at: datetime, accept: bool = False
) -> Measurement | Fact | None:
    """The next revision; or the suspicion for which the trusted one stays; or None if it would repeat the last.

    `known_at` is from when new labels count as known. With `accept`, a person vouches for the feed as it is.
    """
    due, outcomes, config = evidence.window, evidence.outcomes, evidence.config
    batch_date, previous, outcomes_digest = due.check.batch_date, due.previous, outcomes.digest()
    suspicion, accepted = trust.judge(evidence, accept=accept)
    if suspicion and previous and not previous.doubt and previous.days == due.days:
        if previous.outcomes_digest != outcomes_digest:
            return replace(suspicion, values={**suspicion.values, "batch_date": batch_date})
        suspicion = None  # labels that were trusted stay so

    # Losses count from the most ever seen, so that many small ones cannot wear a window down.
    feed_events = due.customers
    first_events = [at.replace(tzinfo=UTC) for at in due.events.at[:1].tolist()]
    if due.known and not accept:
        feed_events = max(feed_events, due.known.feed_events)
        first_events += filter(None, [due.known.first_event])
    measured = Measurement(
        check_id=due.check.id,
        batch_date=batch_date,
        days=due.days,
        revision=previous.revision + 1 if previous else 1,
        at=now,
        known_at=known_at,
        outcomes_digest=outcomes_digest,
        method_digest=method_digest(config),
        policy_digest=config.digest,
        basis=basis_of(assigned, batch_date, due.days, config),
        doubt=suspicion,
        rows=len(evidence.batch),
        excluded=int(outcomes.excluded.sum()),
        positives=int(outcomes.churned.sum()),
        feed_events=feed_events,
        first_event=min(first_events, default=None),
        low_score_events=evidence.low_score_events,
        accepted=accepted,
        reading_digest=due.reading,
        counts=evidence.counts,
    )
    if previous is None or previous.outcomes_digest != outcomes_digest:
        return measured
    if _standing(previous) == _standing(measured) and not (accept and previous.feed_events != feed_events):
        return None
    return replace(measured, known_at=previous.known_at)


def _standing(measured: Measurement) -> tuple[object, ...]:
    """What makes a revision of the same labels worth keeping."""
    return measured.method_digest, measured.basis, bool(measured.doubt), measured.accepted
