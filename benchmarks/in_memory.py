"""Runs the weekly loop on simulated customers by calling the rules directly: no files, no store, no pages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from math import ceil

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Delivery, Events
from evalcore.rules.checks.run import inspect
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.holdout import Assignments, assignments, newcomers_of
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.incidents.decide import settle
from evalcore.rules.labels.feed_health import Feed
from evalcore.rules.labels.glimpse import glimpse_due
from evalcore.rules.labels.scoring import Scorer
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Check, Listing, Newcomers, Profile
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Entry, Incident
from evalcore.rules.records.scorecards import EarlyScore, Scorecard
from evalcore.rules.schedule import DAY, is_mature
from evalcore.simulation.subscribers import Subscribers

_DAYS_KEPT = 70  # of batches, so that their labels have matured


class _ScorerOfNewWindows(Scorer):
    """A simulated feed never revises its past, so looking at the older windows again would only take time."""

    due: list[tuple[Check, int]]

    def _mature_windows(self, through: date, today: date) -> list[tuple[Check, int]]:
        return self.due


@dataclass
class _Shelf:
    batches: dict[int, Batch]
    lists: dict[int, Listing]
    scorecards: dict[int, Scorecard]
    early_scores: dict[int, EarlyScore]

    def batch(self, check: Check, *, features: bool = True) -> Batch | None:
        return self.batches.get(check.id)

    head = batch

    def listings(self, check_ids: Sequence[int]) -> dict[int, Listing]:
        return {check_id: self.lists[check_id] for check_id in check_ids}

    def churned(self, measured: object) -> None:
        return None

    def last_seen_incomplete(self, day: date) -> None:
        return None

    def keep_scorecard(self, card: Scorecard, **_details: object) -> None:
        self.scorecards[card.check_id] = card

    def keep_early_score(self, early: EarlyScore) -> None:
        self.early_scores[early.check_id] = early


class Loop:
    """A programme on `base`. The evaluation runs before each check, and on each day that a window matures."""

    def __init__(self, base: Subscribers, config: Config) -> None:
        self.base, self.config, self.history = base, config, History()
        self.messages: list[list[Entry]] = []
        self.true_risks: dict[date, np.ndarray] = {}  # of each week's list, in its order
        self.listings: dict[int, Listing] = {}
        self._listed: dict[int, Newcomers] = {}  # each whole list, which gives the same arms as its newcomers
        self._profiles: dict[int, Profile] = {}
        self._batches: dict[int, Batch] = {}
        self._events: list[Events] = []
        self._waiting: list[tuple[Check, int]] = []  # windows that have not matured, with their days

    def week(self, batch: Batch | None = None, version: str | None = None) -> None:
        """Lives through one period, on the base's own batch and version unless others are given."""
        batch_date, batch = self.base.batch_date, self.base.batch() if batch is None else batch
        self._evaluate(batch_date, always=True)
        check = self._check(batch, version or self.base.version, self.config.schedule.instant(batch_date, 6))
        listing = self.listings[check.id]
        keys = as_keys(listing.keys)
        self.true_risks[batch_date] = self.base.true_risk()[np.searchsorted(batch.keys, keys)]
        if batch_date in self.history.released:
            self.base.contact(keys[~np.array(listing.holdout, bool)])
        period = (self.config.schedule.after(batch_date) - batch_date).days
        for day in range(0, period, 7):
            self._events.append(self.base.live_days(min(period - day, 7))[1])
        for day in range(1, period):
            self._evaluate(batch_date + DAY * day)

    def feed(self) -> Events:
        """Every cancellation so far. A subclass can break it."""
        columns = ([getattr(events, name) for events in self._events] for name in ("keys", "at", "suspended"))
        return Events(*map(np.concatenate, columns))

    def _arms(self) -> Assignments:
        return assignments(self.history, self._listed)

    def _check(self, batch: Batch, version: str, now: datetime) -> Check:
        archive = Archive(
            self.listings,
            profiles=lambda checks: [self._profiles[check.id] for check in checks],
            head=lambda check: self._batches.get(check.id),
            arms=self._arms(),
        )
        subject = Subject(
            delivery=Delivery(batch, "simulation", versions=(version,)),
            digest=str(self.base.batch_date),
            batch_date=self.base.batch_date,
            live=True,
            now=now,
            history=self.history,
            archive=archive,
            config=self.config,
        )
        found = inspect(subject)
        check = replace(found.check, id=len(self.history.checks) + 1)
        self._profiles[check.id], self._batches[check.id], self.listings[check.id] = found.profile, batch, found.listing
        self._listed[check.id] = newcomers_of(found.listing, ())
        self._batches.pop(check.id - ceil(_DAYS_KEPT / self.config.schedule.period_days), None)
        self._waiting += [(check, self.config.labels.horizon_days), (check, self.config.labels.early_days)]
        self.history = replace(self.history, checks=(*self.history.checks, check))
        self.history = self.history.noting(*newly_formed(self.history, now))
        self._settle(now)
        return check

    def _evaluate(self, today: date, *, always: bool = False) -> None:
        through, now = self.base.complete_through(today), self.config.schedule.instant(today, 5)
        due = [(check, days) for check, days in self._waiting if is_mature(check.batch_date, days, through, today)]
        late = glimpse_due(self.history, through, today, self.config.labels)
        if not due and not (always and late):
            return
        self._waiting = [window for window in self._waiting if window not in due]
        shelf = _Shelf(self._batches, self.listings, dict(self.history.scorecards), dict(self.history.early_scores))
        scorer = _ScorerOfNewWindows(self.history, self._arms, shelf, now=now, config=self.config)
        scorer.due = due
        reading = scorer.run(Feed(through, None, self.feed))
        self.history = self.history.measured(shelf.scorecards, shelf.early_scores, reading)
        self._settle(now)

    def _settle(self, now: datetime) -> None:
        settled = settle(self.history, now, self.config)
        self.history = settled.history
        news = [entry for entry in settled.entries if isinstance(entry, Incident | AlertChange)]
        if news:
            self.messages.append(news)
