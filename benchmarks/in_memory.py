"""Runs the weekly loop on simulated customers by calling the rules directly: no files, no store, no pages."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Delivery, Events
from evalcore.rules.checks.run import inspect
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.cooldown import customers_passed_over
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.incidents.decide import settle
from evalcore.rules.labels import revisions, trust
from evalcore.rules.labels.doubts import JoinedWindow, later_check
from evalcore.rules.labels.glimpse import glimpse, glimpse_due
from evalcore.rules.labels.outcomes import BatchIndex, outcomes_of
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Check, Finding, Listing, Profile
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Entry, Incident
from evalcore.rules.records.scorecards import FeedReading
from evalcore.rules.schedule import DAY, is_mature
from evalcore.rules.scorecards.scorecard import score, score_early
from evalcore.simulation.subscribers import Subscribers

_BATCHES_KEPT = 8


class Loop:
    """A programme on `base`. The evaluation runs on Sunday before the check, and on each day that a window matures."""

    def __init__(self, base: Subscribers, config: Config) -> None:
        self.base, self.config, self.history = base, config, History()
        self.messages: list[list[Entry]] = []
        self.true_risks: dict[date, np.ndarray] = {}  # of each week's list, in its order
        self.listings: dict[int, Listing] = {}
        self._profiles: dict[int, Profile] = {}
        self._batches: dict[int, Batch] = {}
        self._weeks: list[Events] = []
        self._waiting: list[tuple[Check, int]] = []  # windows that have not matured, with their days

    def week(self, batch: Batch | None = None, version: str | None = None) -> None:
        """Lives through one week, on the base's own batch and version unless others are given."""
        sunday, batch = self.base.batch_date, self.base.batch() if batch is None else batch
        self._evaluate(sunday, always=True)
        check = self._check(batch, version or self.base.version, self.config.schedule.instant(sunday, 6))
        listing = self.listings[check.id]
        keys = as_keys(listing.keys)
        self.true_risks[sunday] = self.base.true_risk()[np.searchsorted(batch.keys, keys)]
        if sunday in self.history.released:
            self.base.contact(keys[~np.array(listing.holdout, bool)])
        self._weeks.append(self.base.live_week()[1])
        for day in range(1, 7):
            self._evaluate(sunday + DAY * day)

    def feed(self) -> Events:
        """Every cancellation so far. A subclass can break it."""
        columns = ([getattr(week, name) for week in self._weeks] for name in ("keys", "at", "suspended"))
        return Events(*map(np.concatenate, columns))

    def _check(self, batch: Batch, version: str, now: datetime) -> Check:
        archive = Archive(
            self.listings,
            profiles=lambda checks: [self._profiles[check.id] for check in checks],
            head=lambda check: self._batches.get(check.id),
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
        self._batches.pop(check.id - _BATCHES_KEPT, None)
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
        events, findings, glimpses = self.feed(), [], {}
        for check, days in due:
            findings += self._measure(check, days, events, now)
        if late:
            arms = assignments(self.history, self.listings)
            glimpses = glimpse(late, self._batches[late.id], self.listings[late.id], events, arms, self.config)
        reading = FeedReading(now, through, through, None, tuple(findings), {}, glimpses)
        self.history = replace(self.history, feed=reading)
        self._settle(now)

    def _measure(self, check: Check, days: int, events: Events, now: datetime) -> list[Finding]:
        history, config, day = self.history, self.config, check.batch_date
        window = revisions.window_of(check, days, events, history, config)
        objection = trust.objection(window)
        if objection:
            return [trust.finding(objection)]
        batch, listing, later = self._batches[check.id], self.listings[check.id], later_check(window, history)
        arms = assignments(history, self.listings)
        outcomes = outcomes_of(batch, window.events, arms, day, days, config)
        evidence = JoinedWindow(
            window, BatchIndex(batch, config), outcomes, config, lambda: later and (later, self._batches[later.id])
        )
        measured = revisions.measure(evidence, arms, now=now, known_at=now)
        if days == config.labels.horizon_days:
            cooling = customers_passed_over(history, self.listings, day, config.contact.cooldown_days, config.schedule)
            card = score(measured, check, batch, listing, outcomes, arms, as_keys(cooling), config)[0]
            self.history = replace(history, scorecards={**history.scorecards, check.id: card})
        else:
            early = score_early(measured, batch, outcomes, listing)
            self.history = replace(history, early_scores={**history.early_scores, check.id: early})
        return []

    def _settle(self, now: datetime) -> None:
        settled = settle(self.history, now, self.config)
        self.history = settled.history
        news = [entry for entry in settled.entries if isinstance(entry, Incident | AlertChange)]
        if news:
            self.messages.append(news)
