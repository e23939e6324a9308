"""One scoring run's work on the mature windows: which have changed, and their new revisions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.rules.batch import Batch, Events
from evalcore.rules.contact.cooldown import customers_passed_over, rehearsed_lists
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.labels import revisions as measuring
from evalcore.rules.labels import trust
from evalcore.rules.labels.doubts import Evidence, later_check
from evalcore.rules.labels.feed_health import OUTLIVED, Window
from evalcore.rules.labels.outcomes import Roster, outcomes_of
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.schedule import is_mature, last_day
from evalcore.rules.scorecards.scorecard import method_digest, score, score_early
from evalcore.stats.arrays import Bools
from evalcore.store.database import Store
from evalcore.store.frozen import DamagedFile, freeze_outcomes, thaw_outcomes


def mature_windows(history: History, through: date, today: date, config: Config) -> list[tuple[Check, int]]:
    """Each batch and window length that the feed covers, oldest first."""
    horizon, early = config.labels.horizon_days, config.labels.early_days
    return [
        (check, days)
        for check in history.batches.values()
        for days in ([horizon, early] if early < horizon else [horizon])
        if check.scoreable
        and check.batch_date >= history.pruned_before
        and is_mature(check.batch_date, days, through, today)
    ]


def window_name(check: Check, days: int) -> str:
    """The window's key in `FeedReading.seen`."""
    return f"{check.id}:{days}"


class Scorer:
    """`plan` once, then `score` each Sunday that it returns, oldest first: a window is judged against those before."""

    def __init__(
        self,
        store: Store,
        history: History,
        released: Mapping[int, Listing],
        labels: Events,
        arms: Assignments,
        now: datetime,
        config: Config,
        *,
        accept: bool,
        importing: bool,
    ) -> None:
        self._store, self._labels, self._arms = store, labels, arms
        self._now, self._config, self._accept, self._importing = now, config, accept, importing
        self._history, self._released = history, released  # the programme gains each new revision
        self._changed: dict[date, dict[int, str]] = {}  # each window's days, and the digest of its inputs
        self.seen = dict(history.feed.seen) if history.feed and not accept else {}
        self.made: list[Measurement] = []
        self.suspicions: list[Fact] = []  # why windows were left as they were
        self.damage: list[DamagedFile] = []

    def plan(self, due: Sequence[tuple[Check, int]]) -> list[date]:
        """The Sundays with a window whose events or weights have changed. It reads no batch."""
        method = method_digest(self._config)
        for check, days in due:
            mature = self._window(check, days)
            inputs = measuring.inputs_digest(mature, self._arms, method, self._config)
            changed = self.seen.get(window_name(check, days)) != inputs or (mature.previous and not mature.known)
            if changed and not (mature.previous and self._objects_to(mature)):
                self._changed.setdefault(check.batch_date, {})[days] = inputs
        # A feed that has lost old events cannot be trusted for new ones.
        if any(suspicion.code != OUTLIVED.code for suspicion in self.suspicions):
            return []
        return list(self._changed)

    def score(self, batch_date: date) -> None:
        """Measures the Sunday's changed windows, the full one first."""
        check, changed = self._history.batches[batch_date], self._changed[batch_date]
        windows = [self._window(check, days) for days in changed]
        windows = [due for due in windows if not self._objects_to(due)]
        if not windows:
            return
        try:
            batch = stored_batch(self._store.files, check, None if self._is_full(windows[0]) else ())
        except DamagedFile as error:
            self.damage.append(error)
            return
        if batch is None:
            return
        roster = Roster(batch, self._config)
        for due in windows:
            suspicion = self._measure(due, roster)
            if suspicion:
                self.suspicions.append(suspicion)
                return  # the early window lies inside the full one, and stays with it
            self.seen[window_name(check, due.days)] = changed[due.days]

    def _is_full(self, due: Window) -> bool:
        return due.days == self._config.labels.horizon_days

    def _window(self, check: Check, days: int) -> Window:
        return measuring.window_of(check, days, self._labels, self._history, self._config)

    def _objects_to(self, due: Window) -> bool:
        objection = trust.objection(due, accept=self._accept)
        if objection and objection not in self.suspicions:
            self.suspicions.append(objection)
        return objection is not None

    def _measure(self, due: Window, roster: Roster) -> Fact | None:
        """Records a revision if one is due. Returns the suspicion for which the trusted one stays instead."""
        store, check, config, batch = self._store, due.check, self._config, roster.batch
        with store.read() as ledger:
            listing = ledger.listings([check.id])[check.id]
            incomplete = ledger.last_seen_incomplete(last_day(check.batch_date, due.days))
        known_at = max(filter(None, [config.schedule.window(check.batch_date, due.days)[1], incomplete]))
        if due.previous:
            mends_import = not check.live and (self._importing or due.previous.doubt)
            known_at = due.previous.known_at if mends_import else self._now
        outcomes = outcomes_of(batch, due.events, self._arms, check.batch_date, due.days, config)
        evidence = Evidence(
            window=due,
            roster=roster,
            outcomes=outcomes,
            config=config,
            later_batch=partial(self._later_batch, due),
            churned_before=partial(self._churned_before, due),
        )
        measured = measuring.measure(evidence, self._arms, now=self._now, known_at=known_at, accept=self._accept)
        if not isinstance(measured, Measurement):
            return measured
        history = self._history
        if self._is_full(due):
            cooling = as_keys(self._passed_over(check))
            card, curves, errors = score(measured, check, batch, listing, outcomes, self._arms, cooling, config)
            with store.write() as ledger:
                freeze_outcomes(store.files, outcomes, measured.outcomes_digest)
                note_policy(ledger, ledger.journal(), self._now, config)
                ledger.add_measurement(card, curves, errors)
            self._history = replace(history, scorecards={**history.scorecards, check.id: card})
        else:
            early = score_early(measured, batch, outcomes)
            with store.write() as ledger:
                note_policy(ledger, ledger.journal(), self._now, config)
                ledger.add_measurement(early)
            self._history = replace(history, early_scores={**history.early_scores, check.id: early})
        self.made.append(measured)
        return None

    def _passed_over(self, check: Check) -> set[int]:
        """The customers that the check's list was built without, and that its rivals may therefore not choose."""
        days, schedule = self._config.contact.cooldown_days, self._config.schedule
        rehearsed = [earlier.id for earlier in rehearsed_lists(self._history, check.batch_date, days)]
        with self._store.read() as ledger:
            listings = {**self._released, **ledger.listings(rehearsed)}
        return customers_passed_over(self._history, listings, check.batch_date, days, schedule)

    def _later_batch(self, due: Window) -> tuple[Check, Batch] | None:
        check = later_check(due, self._history)
        if check is None:
            return None
        try:
            batch = stored_batch(self._store.files, check, (), head=True)
        except DamagedFile:
            return None  # it is reported when its own window is scored
        return None if batch is None else (check, batch)

    def _churned_before(self, due: Window) -> Bools | None:
        if due.previous is None or not self._is_full(due):
            return None  # only a full window's labels are frozen
        try:
            return thaw_outcomes(self._store.files, due.previous.outcomes_digest).churned
        except DamagedFile:
            return None
