"""Follows each cohort through the label feed, to any number of days."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evalcore.config.schema import Config
from evalcore.rules.batch import NOBODY, customer_keys, positions
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.effect.cohorts import Cohort, Fates
from evalcore.rules.labels.trusted_days import Gap, TrustedDays
from evalcore.rules.schedule import DAY, last_day
from evalcore.stats.arrays import Bools, Ints, Keys

Obstacle = Gap | Literal["unread", "changed", "no_ids", "undefined"]

_PIECE = 1_000_000  # events that are searched at a time
_CORRECTED = 0.1  # the share of a list's labels that may differ from its scorecard's before the feed is not believed


@dataclass(frozen=True)
class _OwnEvents:
    """One cohort's events in time order. Each distinct key has a number, as ids that differ in case may share one."""

    at: NDArray[np.datetime64]
    suspended: Bools
    about: Ints  # the number of each event's key
    customers: Ints  # the number of each customer's key

    def customers_with(self, events: slice, *, suspension: bool) -> Bools:
        """Which customers have a suspension among these events, or else which have any other event."""
        seen = np.zeros(len(self.customers), bool)
        seen[self.about[events][self.suspended[events] == suspension]] = True
        return seen[self.customers]


class _EventIndex:
    """Finds the feed's rows of any of the cohorts' customers, so that the feed is searched once and not for each."""

    def __init__(self, cohorts: Sequence[Cohort], labels: TrustedDays | None, config: Config) -> None:
        followed = [_feed_keys(cohort, config) for cohort in cohorts]
        customers = np.sort(np.concatenate([NOBODY, *(keys for keys in followed if keys is not None)]))
        event_keys = labels.events.keys if labels else NOBODY
        pieces = [np.empty(0, np.intp)]
        for start in range(0, len(event_keys), _PIECE):
            keys = event_keys[start : start + _PIECE]
            order = np.argsort(keys)  # a search for sorted keys is several times faster
            pieces.append(start + order[positions(customers, keys[order])[1]])
        rows = np.concatenate(pieces)
        self._rows = rows[np.argsort(event_keys[rows])]
        self._keys = event_keys[self._rows]

    def rows_of(self, distinct_keys: Keys) -> Ints:
        """The rows of these customers, in the feed's order."""
        starts = np.searchsorted(self._keys, distinct_keys)
        counts = np.searchsorted(self._keys, distinct_keys, "right") - starts
        places_before = np.cumsum(counts) - counts
        return np.sort(self._rows[np.repeat(starts - places_before, counts) + np.arange(counts.sum())])


def _feed_keys(cohort: Cohort, config: Config) -> Keys | None:
    """The keys by which the feed names the cohort. Under `labels.ignore_case` they are made from the ids."""
    import pyarrow.compute as pc

    if not config.labels.ignore_case:
        return cohort.keys
    return None if cohort.batch is None else customer_keys(pc.utf8_lower(cohort.batch.ids))


def followers_of(cohorts: Sequence[Cohort], labels: TrustedDays | None, config: Config) -> "list[Follower]":
    """A follower for each cohort. `labels` is None if the feed could not be read."""
    index = _EventIndex(cohorts, labels, config)
    return [Follower(cohort, labels, index=index, config=config) for cohort in cohorts]


class Follower:
    """Follows one cohort through the label feed. `labels` is None if the feed could not be read.

    Where events are cancellations, a customer has churned from their first one on. Where churn is the absence of an
    event, they have churned on a day if the label window that ends there holds none, and so they can come back.
    """

    def __init__(self, cohort: Cohort, labels: TrustedDays | None, *, index: _EventIndex, config: Config) -> None:
        self.cohort, self._labels, self._index, self._config = cohort, labels, index, config
        self._feed_keys = _feed_keys(cohort, config)

    def fates(self, days: int) -> Fates | Obstacle:
        """What had become of the cohort `days` after its cutoff, or why that cannot be known."""
        cohort = self.cohort
        if cohort.card and cohort.scored and cohort.card.days == days:
            return cohort.scored
        fates = self._by_feed(days)
        if isinstance(fates, Fates) and self._contradicts_scorecard:
            return "changed"
        return fates

    def _by_feed(self, days: int) -> Fates | Obstacle:
        settings, batch_date = self._config.labels, self.cohort.batch_date
        first_day = batch_date
        if settings.churn_is == "no_event":
            if days < settings.horizon_days:
                return "undefined"
            first_day += DAY * (days - settings.horizon_days)
        if self._labels is None:
            return "unread"
        gap = self._labels.gap(first_day, last_day(batch_date, days))
        if gap:
            return gap
        if self._feed_keys is None:
            return "no_ids"

        own, schedule = self._own_events, self._config.schedule
        edges = [as_instant(schedule.instant(day)) for day in (first_day, batch_date + DAY * days)]
        within = slice(*own.at.searchsorted(edges))
        seen = own.customers_with(within, suspension=False)
        churned = seen if settings.churn_is == "event" else ~seen
        counted = np.ones(len(seen), bool)
        if settings.suspended:
            suspended = own.customers_with(within, suspension=True) & ~seen
            churned = np.where(suspended, settings.suspended.rule == "churn", churned)
            if settings.suspended.rule == "exclude":
                counted = ~suspended
        return Fates(churned, counted)

    @cached_property
    def _own_events(self) -> _OwnEvents:
        """The feed's rows that are about the cohort, from its cutoff on."""
        assert self._labels is not None and self._feed_keys is not None
        events = self._labels.events
        distinct, customers = np.unique(self._feed_keys, return_inverse=True)
        rows = self._index.rows_of(distinct)
        rows = rows[events.at[rows] >= as_instant(self._config.schedule.instant(self.cohort.batch_date))]
        about = np.searchsorted(distinct, events.keys[rows])
        return _OwnEvents(events.at[rows], events.suspended[rows], about=about, customers=customers)

    @cached_property
    def _contradicts_scorecard(self) -> bool:
        """Whether the feed now gives other labels than the trusted ones, as when its ids have changed their form."""
        card = self.cohort.card
        if card is None or card.arms is None:
            return False
        fates = self._by_feed(card.days)
        if not isinstance(fates, Fates):
            return False
        trusted = card.arms.contact_churned + card.arms.holdout_churned
        return abs(int(fates.churned.sum()) - trusted) > max(1, _CORRECTED * trusted)
