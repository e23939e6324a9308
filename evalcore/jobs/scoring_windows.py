"""One scoring run's work on the mature windows: which have changed, and their new revisions."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from evalcore.config import Config
from evalcore.jobs.archive import stored_batch
from evalcore.jobs.commit import note_policy
from evalcore.rules import feed, measuring
from evalcore.rules.batch import Batch, Events
from evalcore.rules.holdout import Assignments
from evalcore.rules.listing import cooling_down
from evalcore.rules.records.checks import Check, Finding, Listing
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.scorecard import method_digest, score, score_early
from evalcore.rules.windows import is_mature, last_day, window
from evalcore.store.database import Store
from evalcore.store.frozen import DamagedFile, freeze_outcomes


def mature_windows(programme: Programme, through: date, today: date, config: Config) -> list[tuple[Check, int]]:
    horizon, early = config.labels.horizon_days, config.labels.early_days
    return [
        (check, days)
        for check in programme.batches.values()
        for days in ([horizon, early] if early < horizon else [horizon])
        if check.scoreable and check.sunday >= programme.pruned_before and is_mature(check.sunday, days, through, today)
    ]


def window_name(check: Check, days: int) -> str:
    return f"{check.id}:{days}"


class Scorer:
    """`plan` once, then `score` each Sunday that it returns, oldest first: a window is judged against those before."""

    def __init__(
        self,
        store: Store,
        programme: Programme,
        released: Mapping[int, Listing],
        labels: Events,
        arms: Assignments,
        now: datetime,
        config: Config,
        *,
        accept: bool,
        history: bool,
    ) -> None:
        self._store, self._labels, self._arms = store, labels, arms
        self._now, self._config, self._accept, self._history = now, config, accept, history
        self._programme, self._released = programme, released
        self._latest: dict[bool, dict[int, Measurement]] = {
            True: {**programme.scorecards},
            False: {**programme.early_scores},
        }
        self._changed: dict[date, dict[int, str]] = {}  # each window's days, and the digest of its inputs
        self.seen = dict(programme.feed.seen) if programme.feed and not accept else {}
        self.made: list[Measurement] = []
        self.findings: list[Finding] = []
        self.damage: list[DamagedFile] = []

    def plan(self, due: Sequence[tuple[Check, int]]) -> list[date]:
        """The Sundays with a window whose events or weights have changed. It reads no batch."""
        method = method_digest(self._config)
        for check, days in due:
            found = self._window(check, days)
            inputs = measuring.inputs_digest(found, self._arms, method, self._config)
            changed = self.seen.get(window_name(check, days)) != inputs or (found.previous and not found.known)
            if changed and not (found.previous and self._objects_to(found)):
                self._changed.setdefault(check.sunday, {})[days] = inputs
        # A feed that has lost old events cannot be trusted for new ones.
        return [] if any(finding.action == "review" for finding in self.findings) else list(self._changed)

    def score(self, sunday: date) -> None:
        check, changed = self._programme.batches[sunday], self._changed[sunday]
        trusted = [found for days in changed if not self._objects_to(found := self._window(check, days))]
        columns = None if any(self._is_full(found.days) for found in trusted) else ()
        try:
            batch = stored_batch(self._store.files, check, columns) if trusted else None
        except DamagedFile as error:
            self.damage.append(error)
            return
        if batch is not None:
            for found in trusted:
                self._measure(found, batch)
                self.seen[window_name(check, found.days)] = changed[found.days]

    def _is_full(self, days: int) -> bool:
        return days == self._config.labels.horizon_days

    def _window(self, check: Check, days: int) -> feed.Window:
        latest = self._latest[self._is_full(days)]
        return measuring.window_of(check, days, self._labels, latest, self._programme, self._config)

    def _objects_to(self, due: feed.Window) -> bool:
        objection = feed.objection(due, accepted=self._accept)
        self.findings += [objection] if objection and objection not in self.findings else []
        return objection is not None

    def _measure(self, due: feed.Window, batch: Batch) -> None:
        store, check, config, full = self._store, due.check, self._config, self._is_full(due.days)
        with store.read() as ledger:
            listing = ledger.listings([check.id])[check.id]
            incomplete = ledger.last_seen_incomplete(last_day(check.sunday, due.days))
        known_at = max(filter(None, [window(check.sunday, due.days, config.zone)[1], incomplete]))
        if due.previous:
            mends_import = not check.live and (self._history or due.previous.doubt)
            known_at = due.previous.known_at if mends_import else self._now
        found = measuring.measure(
            due, batch, self._arms, now=self._now, known_at=known_at, trusted=self._accept, config=config
        )
        if found is None:
            return
        measured, outcomes = found
        cooling = cooling_down(self._programme, self._released, check.sunday, config.contact.cooldown_days)
        scored = (
            score(measured, check, batch, listing, outcomes, self._arms, cooling, config)
            if full
            else (score_early(measured, batch, outcomes),)
        )
        with store.write() as ledger:
            if full:
                freeze_outcomes(store.files, outcomes, measured.outcomes_digest)
            note_policy(ledger, ledger.journal(), self._now, config)
            ledger.add_measurement(*scored)
        self._latest[full][check.id] = measured
        self.made.append(measured)
