"""What an unattended run owes, worked out from the ledger and the clock, never from the slot that started it."""

import logging
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.jobs.monitor.check import CheckResult, check
from evalcore.jobs.monitor.inputs import open_feed, read_batches
from evalcore.jobs.monitor.intake import is_undated, measure_batch
from evalcore.jobs.monitor.scoring import score_matured
from evalcore.jobs.programme import Programme
from evalcore.rules.schedule import DAY
from evalcore.sources.formats.places import last_written

log = logging.getLogger(__name__)

_FRESH_DAYS = 3  # a file with no date in its name may be written this long before the cutoff, or half a period


@dataclass(frozen=True)
class CaughtUp:
    """The missed batch dates: those that are now measured, and those that could not be read."""

    measured: tuple[date, ...] = ()
    unread: tuple[date, ...] = ()


def catch_up(programme: Programme, now: datetime) -> CaughtUp:
    """Measures the batches missed since the last live check, oldest first, and scores what matured meanwhile.

    It issues no permit. It comes before the current check so that the check is decided on all the evidence, and a
    source that cannot be read does not stand in that check's way.
    """
    history, schedule = programme.history(), programme.schedule
    current = schedule.current(now)
    previous = schedule.after(current, -1)
    last_checked = max((live.batch_date for live in history.live_checks), default=current)
    on_time = last_checked == previous and schedule.day_of(now) == current
    if last_checked >= current or on_time:
        return CaughtUp()
    missed = [day for day in schedule.between(schedule.after(last_checked), previous) if day not in history.batches]
    measured = []
    if missed and not is_undated(programme.config.batches):
        for day, delivery in zip(missed, read_batches(programme, missed), strict=True):
            if isinstance(delivery, SourceError):
                log.warning("The missed batch of %s was skipped. %s", day, delivery)
            else:
                programme.steps("check-missed-batch", partial(measure_batch, programme, delivery, day, now))
                measured.append(day)
    try:
        programme.steps("score-matured", partial(score_matured, programme, open_feed(programme, now), now))
    except (SourceError, UsageError) as error:
        log.warning("Nothing was scored while catching up. %s", error)
    return CaughtUp(tuple(measured), tuple(day for day in missed if day not in measured))


def check_this_week(programme: Programme, now: datetime) -> CheckResult:
    """The live check, except that an old file under a fixed name counts as not delivered."""
    config, schedule = programme.config, programme.schedule
    batch_date = schedule.current(now)
    source = config.batches
    if source.path and is_undated(source):
        written = last_written(config, source.path, section="batches", success_file=source.success_file)
        if written and written < schedule.instant(batch_date) - DAY * min(_FRESH_DAYS, schedule.period_days / 2):
            raise NotDelivered(
                f"{source.path.partition('?')[0]} was last written on {schedule.day_of(written)}, too early to be the "
                f"batch of {batch_date}. Deliver the new one, or run `churnwatch check` if it is the right one."
            )
    return check(programme, now)
