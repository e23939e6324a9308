"""Joins the label feed onto a frozen batch."""

from datetime import date

import numpy as np

from evalcore.config import Config
from evalcore.rules.batch import Batch, Events, Outcomes, among
from evalcore.rules.holdout import Assignments, as_instant
from evalcore.rules.records.scorecards import Basis
from evalcore.rules.windows import last_day, window


def in_window(events: Events, sunday: date, days: int, config: Config) -> Events:
    edges = [as_instant(edge) for edge in window(sunday, days, config.zone)]
    rows, unnamed = (slice(*np.searchsorted(times, edges)) for times in (events.at, events.unnamed))
    return Events(
        events.keys[rows],
        events.at[rows],
        events.suspended[rows],
        unpadded_keys=None if events.unpadded_keys is None else events.unpadded_keys[rows],
        unnamed=events.unnamed[unnamed],
    )


def basis_of(assigned: Assignments, sunday: date, days: int, config: Config) -> Basis:
    if any(sunday <= day <= last_day(sunday, days) for day in assigned.unrandomised):
        return "after_contact"
    return "holdout" if (assigned.at < as_instant(window(sunday, days, config.zone)[1])).any() else "no_contact"


def outcomes_of(
    batch: Batch, events: Events, assigned: Assignments, sunday: date, days: int, config: Config
) -> Outcomes:
    """`events` are those of the window. A cancellation, or a purchase, settles the label whatever the suspensions."""
    seen = among(batch.keys, np.sort(events.keys[~events.suspended]))
    churned = seen if config.labels.churn_is == "event" else ~seen
    excluded = ~batch.valid_scores
    if policy := config.labels.suspended:
        suspended = among(batch.keys, events.keys[events.suspended]) & ~seen
        churned = np.where(suspended, policy.rule == "churn", churned)
        excluded |= suspended & (policy.rule == "exclude")
    weights = np.ones(len(batch))
    if basis_of(assigned, sunday, days, config) == "holdout":
        weights = assigned.weights_of(batch.keys, window(sunday, days, config.zone)[1])
    return Outcomes(churned & ~excluded, excluded, np.where(excluded, 0, weights))
