"""What an unattended run owes, worked out from the ledger and the clock, never from the slot that started it."""

import logging
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError
from evalcore.jobs.monitor.check import CheckResult, check
from evalcore.jobs.monitor.inputs import open_feed, read_batches
from evalcore.jobs.monitor.intake import measure_batch
from evalcore.jobs.monitor.scoring import score_matured
from evalcore.jobs.programme import Programme
from evalcore.rules.schedule import DAY, WEEK

log = logging.getLogger(__name__)

_FRESH_DAYS = 3  # a file with no date in its name is this week's if written since Thursday


@dataclass(frozen=True)
class CaughtUp:
    measured: tuple[date, ...] = ()
    unread: tuple[date, ...] = ()


def catch_up(programme: Programme, now: datetime) -> CaughtUp:
    """Measures the Sundays missed since the last live check, oldest first, and scores what matured meanwhile.

    It issues no permit. It comes before this week's check so that the check is decided on all the evidence, and a
    source that cannot be read does not stand in that check's way.
    """
    history, batch_date = programme.history(), programme.schedule.current(now)
    last = max((each.batch_date for each in history.live_checks), default=batch_date)
    missed = [day for day in programme.schedule.between(last + WEEK, batch_date - WEEK) if day not in history.batches]
    if last >= batch_date or (last == batch_date - WEEK and programme.schedule.day_of(now) == batch_date):
        return CaughtUp()
    measured = []
    if missed and not _undated(programme.config):
        for day, delivery in zip(missed, read_batches(programme, missed), strict=True):
            if isinstance(delivery, SourceError):
                log.warning("The missed Sunday %s was skipped. %s", day, delivery)
            else:
                programme.steps("check-missed-batch", partial(measure_batch, programme, delivery, day, now))
                measured.append(day)
    try:
        programme.steps("score-matured", partial(score_matured, programme, open_feed(programme), now))
    except SourceError as error:
        log.warning("Nothing was scored while catching up. %s", error)
    return CaughtUp(tuple(measured), tuple(day for day in missed if day not in measured))


def check_this_week(programme: Programme, now: datetime) -> CheckResult:
    """The live check, except that an old file under a fixed name counts as not delivered."""
    config = programme.config
    batch_date = programme.schedule.current(now)
    path = config.resolve(config.batches.path or "")
    if _undated(config) and path.is_file():
        written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        if written < programme.schedule.instant(batch_date - DAY * _FRESH_DAYS):
            raise NotDelivered(
                f"{path} was last written on {programme.schedule.day_of(written)}, too early to be the batch of "
                f"{batch_date}. Deliver the new one, or run `churnwatch check` if it is the right one."
            )
    return check(programme, now)


def _undated(config: Config) -> bool:
    return config.batches.path is not None and "{date}" not in config.batches.path
