"""Measures every window that has matured, and again wherever its labels or weights have changed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, partial

from evalcore.config import Config
from evalcore.digest import digest
from evalcore.jobs.commit import note_policy
from evalcore.rules import feed, measuring
from evalcore.rules.batch import Batch, Events
from evalcore.rules.holdout import Assignments, assignments
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import FeedReading, Measurement
from evalcore.rules.scorecard import method_digest, score, score_early
from evalcore.rules.windows import DAY, is_mature, last_day, local_day, window
from evalcore.store.database import Store
from evalcore.store.frozen import freeze_outcomes, thaw_batch

Progress = Callable[[Sequence[date], str], Iterable[date]]


def silently(days: Sequence[date], _doing: str) -> Iterable[date]:
    return days


@dataclass(frozen=True)
class Feed:
    complete_through: date
    fingerprint: str | None  # None when only reading the events can tell whether they changed
    events: Callable[[], Events]


@dataclass(frozen=True)
class Scored:
    complete_through: date
    scored: tuple[date, ...]
    revised: tuple[date, ...]
    early: tuple[date, ...]
    findings: tuple[Finding, ...]


def score_matured(
    store: Store,
    labels: Feed,
    now: datetime,
    config: Config,
    *,
    accept: bool = False,
    assigned: Assignments | None = None,
    progress: Progress = silently,
) -> Scored:
    """Each window commits by itself. `accept` takes the feed at its word; `assigned` replaces the store's own arms."""
    with store.lock("score"):
        with store.read() as ledger:
            programme, listings = ledger.programme(), ledger.released_listings()
        today, previous = local_day(now, config.zone), programme.feed
        reach = min(labels.complete_through, today - DAY)
        due = _mature_windows(programme, labels.complete_through, today, config)
        names = [_name(check, days) for check, days in due]
        state = (names, len(listings), config.policy["labels"], method_digest(config), labels.complete_through > today)
        fingerprint = labels.fingerprint and digest(labels.fingerprint, state)
        reading = FeedReading(now, labels.complete_through, reach, fingerprint, (), previous.seen if previous else {})
        made: list[tuple[Measurement, bool]] = []
        if previous and not accept and (receded := feed.receding(labels.complete_through, previous)):
            reading = replace(reading, furthest=previous.furthest, fingerprint=None, findings=(receded,))
        elif previous and not accept and fingerprint and fingerprint == previous.fingerprint:
            reading = replace(reading, findings=previous.findings)
        else:
            arms = assigned or assignments(programme, listings)
            scorer = _Scorer(store, programme, labels.events(), arms, now, config, accept)
            findings = [feed.running_ahead(labels.complete_through, today), *scorer.run(due, progress)]
            reading, made = replace(reading, findings=tuple(filter(None, findings)), seen=scorer.seen), scorer.made
        if (
            previous is None
            or replace(reading, at=previous.at) != previous
            or local_day(previous.at, config.zone) < today
        ):
            with store.write() as ledger:
                ledger.add_feed_reading(reading)
    return Scored(
        labels.complete_through,
        scored=tuple(each.sunday for each, full in made if full and each.revision == 1),
        revised=tuple(each.sunday for each, full in made if full and each.revision > 1),
        early=tuple(each.sunday for each, full in made if not full),
        findings=reading.findings,
    )


def _mature_windows(
    programme: Programme, complete_through: date, today: date, config: Config
) -> list[tuple[Check, int]]:
    horizon, early = config.labels.horizon_days, config.labels.early_days
    return [
        (check, days)
        for check in programme.batches.values()
        for days in ([horizon, early] if early < horizon else [horizon])
        if check.scoreable
        and check.sunday >= programme.pruned_before
        and is_mature(check.sunday, days, complete_through, today)
    ]


def _name(check: Check, days: int) -> str:
    return f"{check.id}:{days}"


class _Scorer:
    def __init__(
        self,
        store: Store,
        programme: Programme,
        labels: Events,
        arms: Assignments,
        now: datetime,
        config: Config,
        accept: bool,
    ) -> None:
        self._store, self._labels, self._arms = store, labels, arms
        self._now, self._config, self._accept = now, config, accept
        self._checks = programme.batches
        self._latest: dict[bool, dict[int, Measurement]] = {
            True: {**programme.scorecards},
            False: {**programme.early_scores},
        }
        self.seen = dict(programme.feed.seen) if programme.feed and not accept else {}
        self.made: list[tuple[Measurement, bool]] = []

    def run(self, due: Sequence[tuple[Check, int]], progress: Progress) -> list[Finding]:
        method = method_digest(self._config)
        changed: dict[date, list[tuple[int, str]]] = {}
        findings = []
        for check, days in due:
            found = self._window(check, days)
            inputs = measuring.inputs_digest(found, self._arms, method, self._config)
            if self.seen.get(_name(check, days)) != inputs:
                objection = found.previous and self._objection(found)
                findings += [objection] if objection else []
                if not objection:
                    changed.setdefault(check.sunday, []).append((days, inputs))
        if any(finding.action == "review" for finding in findings):
            return findings  # a feed that has lost old events cannot be trusted for new ones
        for sunday in progress(list(changed), "Scoring"):
            check = self._checks[sunday]
            columns = None if any(self._is_full(days) for days, _ in changed[sunday]) else ()
            batch = cache(partial(thaw_batch, self._store.files, check.data_digest, columns))
            for days, inputs in changed[sunday]:
                found = self._window(check, days)
                if objection := self._objection(found):
                    findings.append(objection)
                else:
                    self._measure(found, batch())
                    self.seen[_name(check, days)] = inputs
        return findings

    def _is_full(self, days: int) -> bool:
        return days == self._config.labels.horizon_days

    def _window(self, check: Check, days: int) -> measuring.Window:
        latest = self._latest[self._is_full(days)]
        measured = [latest[each.id] for each in self._checks.values() if each.id in latest]
        return measuring.window_of(check, days, self._labels, measured, self._config)

    def _objection(self, due: measuring.Window) -> Finding | None:
        return None if self._accept else measuring.objection(due, self._labels, self._now, self._config)

    def _measure(self, due: measuring.Window, batch: Batch) -> None:
        store, check, config, full = self._store, due.check, self._config, self._is_full(due.days)
        with store.read() as ledger:
            listing = ledger.listings([check.id])[check.id]
            incomplete = ledger.last_seen_incomplete(last_day(check.sunday, due.days))
        known_at = max(filter(None, [window(check.sunday, due.days, config.zone)[1], incomplete]))
        found = measuring.measure(
            due, batch, self._arms, now=self._now, known_at=known_at, trusted=self._accept, config=config
        )
        if found is None:
            return
        measured, outcomes = found
        if full:
            freeze_outcomes(store.files, outcomes, measured.outcomes_digest)
        scored = (
            score(measured, check, batch, listing, outcomes, self._arms, config)
            if full
            else (score_early(measured, batch, outcomes),)
        )
        with store.write() as ledger:
            note_policy(ledger, ledger.journal(), self._now, config)
            ledger.add_measurement(*scored)
        self._latest[full][check.id] = measured
        self.made.append((measured, full))
