"""Runs the scorer on a programme's store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import TypeVar

from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.monitor.weighing import arms_to_weigh
from evalcore.jobs.programme import Programme
from evalcore.jobs.steps import Progress, silently
from evalcore.jobs.workers import Workers, in_order
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.labels.feed_health import Feed
from evalcore.rules.labels.scoring import Scored, Scorer
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, FeedReading, Measurement, Scorecard
from evalcore.rules.schedule import Schedule
from evalcore.rules.scorecards.drafts import BatchToScore, Drafts, finished_drafts
from evalcore.stats.arrays import Bools
from evalcore.store.files import Files
from evalcore.store.frozen import DamagedFile, freeze_outcomes, thaw_outcomes

__all__ = ["SCORE_LOCK", "Scored", "score_matured"]

T = TypeVar("T")

SCORE_LOCK = "score"


def score_matured(
    programme: Programme,
    labels: Feed,
    now: datetime,
    *,
    accept: bool = False,
    importing: bool = False,
    assigned: Assignments | None = None,
    progress: Progress = silently,
    workers: Workers | None = None,
) -> Scored:
    """Measures every window that has matured or changed. Each commits by itself. `Scorer` explains the options.

    With `workers`, they read the batches and work out the figures.

    Raises:
        DamagedFile: for a frozen batch that cannot be read, once all the others are scored.
    """
    store, shelf = programme.store, _StoreShelf(programme, now)
    with store.lock(SCORE_LOCK):
        with store.read() as ledger:
            history, released = ledger.history(), ledger.newcomers()
        scorer = Scorer(
            history,
            lambda: assigned or arms_to_weigh(programme.config, history, released),
            shelf,
            now=now,
            config=programme.config,
            accept=accept,
            importing=importing,
            draft_ahead=partial(shelf.draft_ahead, workers) if workers else None,
        )
        reading = scorer.run(labels, lambda batch_dates: progress(batch_dates, "Scoring"))
        if shelf.damage:
            reading = replace(reading, fingerprint=None)  # so that the next run tries again
        if _is_news(reading, history.feed, programme.schedule):
            with store.write() as ledger:
                ledger.add_feed_reading(reading)
    if shelf.damage:
        raise shelf.damage[0]
    return scorer.summary(reading)


def _is_news(reading: FeedReading, previous: FeedReading | None, schedule: Schedule) -> bool:
    """A day's first reading is recorded, and so is any that differs from the last."""
    if previous is None or schedule.day_of(previous.at) < schedule.day_of(reading.at):
        return True
    return replace(reading, at=previous.at) != previous


def _draft(files: Files, *, task: BatchToScore) -> Drafts | None:
    """A worker's share of scoring one batch. None if a person has marked the batch as lost."""
    batch = stored_batch(files, task.check, None if task.needs_features else ())
    return None if batch is None else finished_drafts(task, batch)


class _StoreShelf:
    """The scorer's `Shelf` on a store. It notes each damaged batch, so that the others can still be scored."""

    def __init__(self, programme: Programme, now: datetime) -> None:
        self._store, self._config, self._now = programme.store, programme.config, now
        self.damage: list[DamagedFile] = []

    def batch(self, check: Check, *, features: bool) -> Batch | None:
        return self._unless_damaged(partial(stored_batch, self._store.files, check, None if features else ()))

    def draft_ahead(self, workers: Workers, tasks: Iterable[BatchToScore]) -> Iterator[Callable[[], Drafts | None]]:
        batches = ((task.check.batch_date, partial(_draft, task=task)) for task in tasks)
        for drafted in in_order(workers, "score-batch", batches):
            yield partial(self._unless_damaged, drafted)

    def _unless_damaged(self, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except DamagedFile as error:
            self.damage.append(error)
            return None

    def head(self, check: Check) -> Batch | None:
        try:
            return stored_batch(self._store.files, check, (), head=True)
        except DamagedFile:
            return None  # it is reported when its own window is scored

    def listings(self, check_ids: Sequence[int]) -> Mapping[int, Listing]:
        with self._store.read() as ledger:
            return ledger.listings(check_ids)

    def churned(self, measured: Measurement) -> Bools | None:
        try:
            return thaw_outcomes(self._store.files, measured.outcomes_digest).churned
        except DamagedFile:
            return None

    def last_seen_incomplete(self, day: date) -> datetime | None:
        with self._store.read() as ledger:
            return ledger.last_seen_incomplete(day)

    def keep_scorecard(
        self, card: Scorecard, *, curves: Curves, errors: tuple[ErrorSample, ...], outcomes: Outcomes
    ) -> None:
        with self._store.write() as ledger:
            freeze_outcomes(self._store.files, outcomes, card.outcomes_digest)
            note_policy(ledger, ledger.journal(), self._now, self._config)
            ledger.add_measurement(card, curves, errors)

    def keep_early_score(self, early: EarlyScore) -> None:
        with self._store.write() as ledger:
            note_policy(ledger, ledger.journal(), self._now, self._config)
            ledger.add_measurement(early)
