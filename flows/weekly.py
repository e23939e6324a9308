"""The flows of the weekly loop. Each works out what is due from the ledger, so a late or doubled run is harmless."""

import logging
from contextlib import nullcontext
from datetime import date, datetime

from evalcore.errors import NotDelivered, SourceError
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.catch_up import CaughtUp, catch_up, check_this_week
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import tell
from evalcore.jobs.publish.failures import record_recovery
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import of_gate, raised
from evalcore.rules.incidents.status import Situation
from evalcore.rules.triggers.catalogue import BY_CODE

from . import context
from .cluster import on_dask
from .runs import Summary, monitored, on_schedule, supervise
from .schedules import LAST_TRY, SUNDAY_CHECK

log = logging.getLogger(__name__)


@monitored
def sunday_check(config: str | None = None) -> Summary:
    """Checks the current batch, and permits or pauses contact. A pause is a successful run."""
    return supervise(config, _check)


@monitored
def daily_evaluation(config: str | None = None) -> Summary:
    """Catches up on missed batches, scores what has matured, applies the triggers and sends messages."""
    return supervise(config, _evaluate)


@monitored
def manual_backfill(first: date | None = None, last: date | None = None, config: str | None = None) -> Summary:
    """Freezes, checks and scores the batches from `first` to `last`, or all that are there. It only measures.

    With `compare.dask_scheduler`, that cluster reads, profiles and scores them, and this run commits them in order.
    """

    def work(programme: Programme, now: datetime) -> Summary:
        settings = programme.config
        with on_dask(settings) if settings.compare.dask_scheduler else nullcontext() as cluster:
            result = backfill(programme, now, first, last, cluster=cluster)
        if result.unread:
            day, reason = next(iter(result.unread.items()))
            raise SourceError(f"{_days(tuple(result.unread))} could not be read; the rest is recorded. {day}: {reason}")
        lines = (
            f"Already stored: {_days(result.unchanged)}",
            f"Broken: {_days(tuple(result.broken))}",
            f"Scored: {_days(result.labels.scored)}",
        )
        return Summary(f"Batches backfilled: {len(result.checked)}", lines, result.report)

    return supervise(config, work)


def _check(programme: Programme, now: datetime) -> Summary:
    batch_date = programme.schedule.current(now)
    if on_schedule() and batch_date in programme.history().released:
        tell(programme, now)
        return Summary(f"The list of {batch_date} is already released")
    missed = catch_up(programme, now)
    now = context.now()
    try:
        result = check_this_week(programme, now)
    except NotDelivered as error:
        if now >= programme.schedule.instant(batch_date, LAST_TRY):
            raise
        tell(programme, now)
        return Summary(f"Waiting for the batch of {batch_date}", (str(error), *_caught_up(missed)), done=False)
    assert result.situation is not None
    check = result.check
    lines = (
        f"Batch {check.batch_date}: {check.rows:,} customers, {check.list_size} listed of at most {check.cap}",
        *(f"{finding.action}: {finding.code} {finding.column or ''}".strip() for finding in check.findings),
        *_caught_up(missed),
    )
    return _standing(result.situation, lines, result.report)


def _evaluate(programme: Programme, now: datetime) -> Summary:
    missed = catch_up(programme, now)
    now = context.now()
    batch_date = programme.schedule.current(now)
    checked = any(check.batch_date >= batch_date for check in programme.history().live_checks)
    if not checked and programme.schedule.day_of(now) > batch_date:  # the day itself is left to `sunday_check`
        try:
            check_this_week(programme, now)
            checked = True
        except SourceError as error:
            log.warning("The batch of %s is still unchecked. %s", batch_date, error)
    if checked:
        record_recovery(programme, now, SUNDAY_CHECK)
    result = evaluate(programme, context.now())
    lines = (
        f"Labels are complete through {result.labels.complete_through}",
        f"Scored: {_days(result.labels.scored)}",
        f"Revised: {_days(result.labels.revised)}",
        *_caught_up(missed),
    )
    return _standing(result.situation, lines, result.report)


def _standing(situation: Situation, lines: tuple[str, ...], report: str) -> Summary:
    """It names rules by their titles alone, since their sentences may quote the data."""
    told = [
        f"Incident {opened.incident.id} is open: {BY_CODE[opened.incident.rule].title}"
        for opened in situation.incidents
    ]
    told += [f"Needs a look: {BY_CODE[alert.rule].title}" for alert in raised(situation)]
    return Summary(of_gate(situation).text, (*lines, *told, f"Next command: {say(situation.next_command)}"), report)


def _caught_up(missed: CaughtUp) -> list[str]:
    kinds = {"Missed, now measured": missed.measured, "Missed, and not readable": missed.unread}
    return [f"{kind}: {_days(days)}" for kind, days in kinds.items() if days]


def _days(days: tuple[date, ...]) -> str:
    if len(days) > 4:
        return f"{len(days)} batches from {days[0]} to {days[-1]}"
    return ", ".join(map(str, days)) or "none"
