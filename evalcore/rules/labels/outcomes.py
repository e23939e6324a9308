"""Joins the label feed onto a frozen batch."""

from datetime import date
from typing import Any

import numpy as np

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Batch, Events, Outcomes, among, customer_keys, positions
from evalcore.rules.contact.holdout import Assignments, as_instant
from evalcore.rules.records.scorecards import Basis
from evalcore.rules.schedule import last_day
from evalcore.stats.arrays import Bools, Ints, Keys
from evalcore.stats.order import distinct, rough_order

_AT_ONCE = 2**16  # events whose search fits the processor's cache
_READING_KEYS = {"where", "timezone", "ignore_case", "started_at"}


def reading_keys(config: Config) -> dict[str, Any]:
    """The config keys that decide which of the feed's rows are events, whose and when. Defaults are left out."""
    return config.labels.model_dump(mode="json", include=_READING_KEYS, exclude_defaults=True)


def reading_digest(config: Config) -> str:
    """Names `reading_keys`, and is empty if none is set. Counts made under two readings do not compare."""
    keys = reading_keys(config)
    return digest(keys)[:16] if keys else ""


class BatchIndex:
    """Finds the label feed's customers in a batch. Under `labels.ignore_case`, both go by their ids in lower case."""

    def __init__(self, batch: Batch, config: Config) -> None:
        import pyarrow.compute as pc

        self.batch = batch
        self._keys = batch.keys
        self._folded: tuple[Ints, Ints] | None = None  # the first row of each key, and the key of each row
        if config.labels.ignore_case:
            lower = pc.utf8_lower(batch.ids)
            if not lower.equals(batch.ids):
                self._keys, first, inverse = np.unique(customer_keys(lower), return_index=True, return_inverse=True)
                self._folded = first, inverse

    def among(self, feed_keys: Keys) -> Bools:
        """Which rows of the batch are any of these customers."""
        named = among(self._keys, distinct(feed_keys))  # a search for sorted keys is several times faster
        return named if self._folded is None else named[self._folded[1]]

    def customers_of(self, rows: Ints) -> Bools:
        """Which rows of the batch are of the same customers as these, which `rows_of` gave."""
        named = np.zeros(len(self.batch), bool)
        named[rows] = True
        return named if self._folded is None else named[self._folded[0]][self._folded[1]]

    def rows_of(self, feed_keys: Keys) -> tuple[Ints, Bools]:
        """A row for each of these customers who is in the batch, and which of them are."""
        order = rough_order(feed_keys.copy())
        rows = np.full(len(feed_keys), -1)
        for some in np.array_split(order, 1 + len(order) // _AT_ONCE):
            places, matched = positions(self._keys, feed_keys.take(some))
            rows[some[matched]] = places if self._folded is None else self._folded[0][places]
        return rows[rows >= 0], rows >= 0


def in_window(events: Events, batch_date: date, days: int, config: Config) -> Events:
    """The events of the batch's first `days` local days."""
    edges = [as_instant(edge) for edge in config.schedule.window(batch_date, days)]
    rows = slice(*np.searchsorted(events.at, edges))
    unnamed = slice(*np.searchsorted(events.unnamed, edges))
    return Events(
        events.keys[rows],
        events.at[rows],
        events.suspended[rows],
        ids=None if events.ids is None else events.ids[rows],
        unnamed=events.unnamed[unnamed],
    )


def basis_of(assigned: Assignments, batch_date: date, days: int, config: Config) -> Basis:
    """How contact bears on the window's labels."""
    if any(batch_date <= day <= last_day(batch_date, days) for day in assigned.unrandomised):
        return "after_contact"
    _, window_end = config.schedule.window(batch_date, days)
    return "holdout" if assigned.randomised_before(window_end) else "no_contact"


def outcomes_of(
    batch: Batch, events: Events, assigned: Assignments, batch_date: date, days: int, config: Config
) -> Outcomes:
    """Who of the batch churned in a window with these `events`, and what each row weighs.

    A cancellation, or a purchase, settles the label even if the account was also suspended.
    """
    index = BatchIndex(batch, config)
    seen = index.among(events.keys[~events.suspended])
    churned = seen if config.labels.churn_is == "event" else ~seen
    excluded = ~batch.valid_scores
    policy = config.labels.suspended
    if policy:
        suspended = index.among(events.keys[events.suspended]) & ~seen
        churned = np.where(suspended, policy.rule == "churn", churned)
        excluded |= suspended & (policy.rule == "exclude")
    weights = np.ones(len(batch))
    if basis_of(assigned, batch_date, days, config) == "holdout":
        weights = assigned.weights_of(batch.keys, config.schedule.window(batch_date, days)[1])
    return Outcomes(churned & ~excluded, excluded, np.where(excluded, 0, weights))
