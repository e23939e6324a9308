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
from evalcore.rules.labels import revisions as measuring
from evalcore.rules.labels import trust
from evalcore.rules.labels.doubts import Evidence, later_check
from evalcore.rules.labels.outcomes import Roster, outcomes_of
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Listing, Profile
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Entry, Incident
from evalcore.rules.records.scorecards import FeedReading
from evalcore.rules.schedule import DAY, WEEK
from evalcore.rules.scorecards.scorecard import score, score_early
from evalcore.simulation.subscribers import Subscribers


class Loop:
    def __init__(self, base: Subscribers, config: Config) -> None:
        self.base, self.config, self.history = base, config, History()
        self.messages: list[list[Entry]] = []
        self.true_risks: dict[date, np.ndarray] = {}  # of each week's list, in its order
        self.listings: dict[int, Listing] = {}
        self._profiles: dict[int, Profile] = {}
        self._batches: dict[int, Batch] = {}
        self._weeks: list[Events] = []

    def week(self) -> None:
        """Sunday's early score, check and contact; then Tuesday's scorecard."""
        batch_date, schedule, batch = self.base.batch_date, self.config.schedule, self.base.batch()
        now = schedule.instant(batch_date, 6)
        self._measure(batch_date - WEEK, self.config.labels.early_days, now)
        archive = Archive(
            self.listings, lambda checks: [self._profiles[c.id] for c in checks], lambda c: self._batches[c.id]
        )
        subject = Subject(
            delivery=Delivery(batch, "simulation"),
            digest=str(batch_date),
            batch_date=batch_date,
            live=True,
            now=now,
            history=self.history,
            archive=archive,
            config=self.config,
        )
        found = inspect(subject)
        check = replace(found.check, id=len(self.history.checks) + 1)
        self._profiles[check.id], self._batches[check.id], self.listings[check.id] = found.profile, batch, found.listing
        self._batches.pop(check.id - 6, None)
        self.history = replace(self.history, checks=(*self.history.checks, check))
        self.history = self.history.noting(*newly_formed(self.history, now))
        self._settle(now)
        keys = np.array(found.listing.keys, np.uint64)
        self.true_risks[batch_date] = self.base.true_risk()[np.searchsorted(batch.keys, keys)]
        if batch_date in self.history.released:
            self.base.contact(keys[~np.array(found.listing.holdout, bool)])
        self._weeks = [*self._weeks, self.base.live_week()[1]]
        tuesday = schedule.instant(batch_date + 2 * DAY, 6)
        if self._measure(batch_date - 4 * WEEK, self.config.labels.horizon_days, tuesday):
            self._settle(tuesday)

    def feed(self) -> Events:
        """Every cancellation so far. A subclass can break it."""
        return Events(
            *(np.concatenate([getattr(week, name) for week in self._weeks]) for name in ("keys", "at", "suspended"))
        )

    def _measure(self, batch_date: date, days: int, now: datetime) -> bool:
        history, config, full = self.history, self.config, days == self.config.labels.horizon_days
        if (check := history.batches.get(batch_date)) is None:
            return False
        labels, arms = self.feed(), assignments(history, self.listings)
        kept = dict(history.scorecards if full else history.early_scores)
        due = measuring.window_of(check, days, labels, history, config)
        objection = trust.objection(due)
        findings = (trust.finding(objection),) if objection else ()
        through = batch_date + DAY * (days - 1)
        self.history = replace(history, feed=FeedReading(now, through, through, None, findings, {}))
        if not objection:
            batch, later = self._batches[check.id], later_check(due, history)
            outcomes = outcomes_of(batch, due.events, arms, batch_date, days, config)
            evidence = Evidence(
                due, Roster(batch, config), outcomes, config, lambda: later and (later, self._batches[later.id])
            )
            measured = measuring.measure(evidence, arms, now=now, known_at=now)
            if full:
                cooldown_days = config.contact.cooldown_days
                cooling = as_keys(
                    customers_passed_over(history, self.listings, batch_date, cooldown_days, config.schedule)
                )
                kept[check.id] = score(
                    measured, check, batch, self.listings[check.id], outcomes, arms, cooling, config
                )[0]
            else:
                kept[check.id] = score_early(measured, batch, outcomes)
            self.history = replace(self.history, **{"scorecards" if full else "early_scores": kept})
        return True

    def _settle(self, now: datetime) -> None:
        settled = settle(self.history, now, self.config)
        self.history = settled.history
        if news := [entry for entry in settled.entries if isinstance(entry, Incident | AlertChange)]:
            self.messages.append(news)
