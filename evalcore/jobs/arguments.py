"""Checks on the dates and words that people pass to the jobs."""

import re
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.errors import UsageError

MOST_BATCHES = 1560
# What the pages, messages and docs print where a person must fill something in.
_PLACEHOLDER = re.compile(r"NAME|TEXT|REASON|VERSION|FILE|\$USER|<[A-Za-z _-]+>|[.…\s]+")


def require_batch_date(day: date, now: datetime, config: Config) -> date:
    """Returns `day` if it is a batch date that has begun."""
    schedule = config.schedule
    before, latest = schedule.batch_on(day), schedule.current(now)
    if day != before:
        raise UsageError(f"{day} is a {day:%A}, and a batch is a Sunday. The one before it is {before}.")
    if day > latest:
        raise UsageError(f"{day} has not begun in {config.timezone}. The latest Sunday is {latest}.")
    return day


def require_range(first: date, last: date, now: datetime, config: Config) -> list[date]:
    """The batch dates from `first` to `last` that have begun. There must be at least one."""
    if first > last:
        raise UsageError(f"{first} is after {last}. Give the earlier date first.")
    latest = config.schedule.current(now)
    days = config.schedule.between(first, min(last, latest)) if first <= latest else []
    if not days:
        raise UsageError(f"No Sunday that has begun lies from {first} to {last}. The latest Sunday is {latest}.")
    if len(days) > MOST_BATCHES:
        raise UsageError(
            f"{first} to {last} is {len(days):,} weeks, over the limit of {MOST_BATCHES:,}. Check the years."
        )
    return days


def require_words(**options: str) -> None:
    """Refuses an option that is blank or still a placeholder. Each keyword is the option's name on the command line."""
    for name, text in options.items():
        if not text.strip():
            raise UsageError(f"--{name} is blank. It goes into the audit trail, so fill it in.")
        if _PLACEHOLDER.fullmatch(text.strip().strip("\"'“”")):
            raise UsageError(
                f"--{name} {text.strip()} is a placeholder. It goes into the audit trail, so use your own words."
            )
