"""Runs the weekly loop on simulated customers by calling the rules directly: no files, no store, no pages."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np

from evalcore.config import Config
from evalcore.rules import measuring, trust
from evalcore.rules.batch import Batch, Delivery, Events
from evalcore.rules.doubts import Evidence, later_check
from evalcore.rules.holdout import assignments
from evalcore.rules.inspection import Archive, inspect
from evalcore.rules.labels import Roster, outcomes_of
from evalcore.rules.listing import cooling_down
from evalcore.rules.records.checks import Listing, Profile
from evalcore.rules.records.journal import AlertChange, Entry, Incident
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import FeedReading
from evalcore.rules.scorecard import score, score_early
from evalcore.rules.settlement import settle
from evalcore.rules.windows import DAY, WEEK, local_instant
from evalcore.simulation.subscribers import Subscribers


class Loop:
    def __init__(self, base: Subscribers, config: Config) -> None:
        self.base, self.config, self.programme = base, config, Programme()
        self.messages: list[list[Entry]] = []
        self.true_risks: dict[date, np.ndarray] = {}  # of each week's list, in its order
        self.listings: dict[int, Listing] = {}
        self._profiles: dict[int, Profile] = {}
        self._batches: dict[int, Batch] = {}
        self._weeks: list[Events] = []

    def week(self) -> None:
        """Sunday's early score, check and contact; then Tuesday's scorecard."""
        sunday, zone, batch = self.base.sunday, self.config.zone, self.base.batch()
        now = local_instant(sunday, zone, 6)
        self._measure(sunday - WEEK, self.config.labels.early_days, now)
        archive = Archive(
            self.listings, lambda checks: [self._profiles[c.id] for c in checks], lambda c: self._batches[c.id]
        )
        found = inspect(
            Delivery(batch, "simulation"),
            str(sunday),
            sunday,
            live=True,
            now=now,
            programme=self.programme,
            archive=archive,
            config=self.config,
        )
        check = replace(found.check, id=len(self.programme.checks) + 1)
        self._profiles[check.id], self._batches[check.id], self.listings[check.id] = found.profile, batch, found.listing
        self._batches.pop(check.id - 6, None)
        self.programme = replace(self.programme, checks=(*self.programme.checks, check))
        self._settle(now)
        keys = np.array(found.listing.keys, np.uint64)
        self.true_risks[sunday] = self.base.true_risk()[np.searchsorted(batch.keys, keys)]
        if sunday in self.programme.released:
            self.base.contact(keys[~np.array(found.listing.holdout, bool)])
        self._weeks = [*self._weeks, self.base.live_week()[1]]
        tuesday = local_instant(sunday + 2 * DAY, zone, 6)
        if self._measure(sunday - 4 * WEEK, self.config.labels.horizon_days, tuesday):
            self._settle(tuesday)

    def feed(self) -> Events:
        """Every cancellation so far. A subclass can break it."""
        return Events(
            *(np.concatenate([getattr(week, name) for week in self._weeks]) for name in ("keys", "at", "suspended"))
        )

    def _measure(self, sunday: date, days: int, now: datetime) -> bool:
        programme, config, full = self.programme, self.config, days == self.config.labels.horizon_days
        if (check := programme.batches.get(sunday)) is None:
            return False
        labels, arms = self.feed(), assignments(programme, self.listings)
        kept = dict(programme.scorecards if full else programme.early_scores)
        due = measuring.window_of(check, days, labels, programme, config)
        objection = trust.objection(due)
        findings = (trust.finding(objection),) if objection else ()
        through = sunday + DAY * (days - 1)
        self.programme = replace(programme, feed=FeedReading(now, through, through, None, findings, {}))
        if not objection:
            batch, later = self._batches[check.id], later_check(due, programme)
            outcomes = outcomes_of(batch, due.events, arms, sunday, days, config)
            evidence = Evidence(
                due, Roster(batch, config), outcomes, config, lambda: later and (later, self._batches[later.id])
            )
            measured = measuring.measure(evidence, arms, now=now, known_at=now)
            if full:
                cooling = cooling_down(programme, self.listings, sunday, config.contact.cooldown_days)
                kept[check.id] = score(
                    measured, check, batch, self.listings[check.id], outcomes, arms, cooling, config
                )[0]
            else:
                kept[check.id] = score_early(measured, batch, outcomes)
            self.programme = replace(self.programme, **{"scorecards" if full else "early_scores": kept})
        return True

    def _settle(self, now: datetime) -> None:
        settled = settle(self.programme, now, self.config)
        self.programme = settled.programme
        if news := [entry for entry in settled.entries if isinstance(entry, Incident | AlertChange)]:
            self.messages.append(news)
