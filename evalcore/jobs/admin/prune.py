"""Drops the customer rows of old batches. Scorecards, lists' keys and the audit trail stay."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.errors import Refused, UsageError
from evalcore.jobs.arguments import require_words
from evalcore.jobs.monitor.intake import BACKFILL_LOCK
from evalcore.jobs.monitor.scoring import SCORE_LOCK
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.reports.pages.names import FOLDER, batch_page, drilldown_page
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Pruning
from evalcore.store.files import PARTIAL, Files
from evalcore.store.frozen import batch_file, frozen_files, lost_marker, outcomes_file
from evalcore.store.ledger import Ledger

# Held by every job that works on customer rows outside a ledger transaction, in the order that those jobs nest them.
_LOCKS = (BACKFILL_LOCK, "compare", SCORE_LOCK, "drilldown", "render")


@dataclass(frozen=True)
class Pruned:
    """What one run of `prune` did."""

    retention_days: int
    batch_dates: tuple[date, ...]  # pruned by this run
    before: date | None  # no earlier batch has customer rows; None if none was ever pruned
    files: int  # frozen files, drill-downs and leftovers that were deleted


def prune(programme: Programme, now: datetime, *, by: str, days: int | None = None, unscored: bool = False) -> Pruned:
    """Prunes the batches more than `days` back, by default `retention_days`.

    The decision commits first, so a repeat finishes an interrupted run.

    Raises:
        Refused: if a batch that is due has no scorecard yet, unless `unscored` allows that.
    """
    require_words(by=by)
    today = programme.schedule.day_of(now)
    retention = _retention(days, programme.config, today)
    with ExitStack() as locks:
        for name in _LOCKS:
            locks.enter_context(programme.store.lock(name))
        with programme.store.write() as ledger:
            history = ledger.history()
            kept = [batch_date for batch_date in history.batches if batch_date >= history.pruned_before]
            due = [batch_date for batch_date in kept if (today - batch_date).days > retention]
            if not unscored:
                _require_scored(due, history)
            if due:
                # Batches of an earlier schedule may lie closer together than this one's dates.
                before = min([programme.schedule.after(due[-1]), *kept[len(due) :]])
                _delete_pages(programme.store.files, due)
                ledger.note(Pruning(now, by=by, before=before, batches=len(due)))
                ledger.drop_customer_rows(before)
        with programme.store.write() as ledger:
            before = ledger.journal().pruned_before
            deleted = _sweep(programme.store.files, ledger)
    if before > date.min:
        programme.store.compact()
    publish(programme, now, send=False)
    return Pruned(retention, tuple(due), before=before if before > date.min else None, files=deleted)


def _retention(days: int | None, config: Config, today: date) -> int:
    key = "--days"
    if days is None:
        key, days = "retention_days =", config.retention_days
    if days is None:
        raise UsageError("No retention period is set. Add `retention_days = 365` to the config's top, or pass --days.")
    labels, cooldown = config.labels, config.contact.cooldown_days
    current = config.schedule.batch_on(today)
    two_periods = (config.schedule.after(current, 2) - current).days
    least = max(labels.horizon_days + labels.overdue_days, cooldown, two_periods)
    if days < least:
        raise UsageError(
            f"{key} {days} is too short. A batch is needed for its label window of {labels.horizon_days} days and "
            f"{labels.overdue_days} more for late labels, for the cooldown of {cooldown} days, and for the next "
            f"batch's check. Use at least {least}."
        )
    return days


def _require_scored(due: list[date], history: History) -> None:
    checks = [history.batches[batch_date] for batch_date in due]
    waiting = [check.batch_date for check in checks if check.scoreable and check.id not in history.scorecards]
    if waiting:
        raise Refused(
            f"Nothing was pruned: {len(waiting)} of the batches that are due, from {waiting[0]} on, have no scorecard "
            "and could never get one. Run `churnwatch evaluate` first, or pass --include-unscored."
        )


def _delete_pages(files: Files, due: list[date]) -> None:
    """These pages show error samples. They go first, so that a failure to render them again leaves no id behind."""
    for batch_date in due:
        files.delete(f"{FOLDER}/{batch_page(batch_date)}")


def _sweep(files: Files, ledger: Ledger) -> int:
    """Deletes the files that no kept check names. The caller's locks keep out every run that could be writing one."""
    history = ledger.checks()
    named, old_pages = set(), set()
    for check in history.checks:
        if check.batch_date < history.pruned_before:
            old_pages.add(f"{FOLDER}/{drilldown_page(check.batch_date, check.id)}")
        else:
            named |= {batch_file(check.data_digest), lost_marker(check.data_digest)}
            named |= {outcomes_file(card.outcomes_digest) for card in ledger.revisions(check.id)}
    doomed = [name for name in frozen_files(files) if name not in named]
    doomed += [name for name in files.names(FOLDER) if name in old_pages or name.endswith(PARTIAL)]
    for name in doomed:
        files.delete(name)
    return len(doomed)
