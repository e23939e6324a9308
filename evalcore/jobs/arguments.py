"""Checks on the dates and words that people pass to the jobs."""

import re
from collections.abc import Container, Iterable
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.errors import UsageError

MOST_YEARS = 30
# What the pages, messages and docs print where a person must fill something in.
_PLACEHOLDER = re.compile(r"NAME|TEXT|REASON|VERSION|FILE|\$USER|<[A-Za-z _-]+>|[.…\s]+")
_TOKEN = re.compile(r"cw_[A-Za-z0-9_-]{43}")  # as `create_token` makes them
_NOT_UNICODE = re.compile(r"[\ud800-\udfff]")  # half an emoji in JSON, or an argument's bytes in another encoding


def require_batch_date(day: date, now: datetime, config: Config, *, on_record: Container[date] = ()) -> date:
    """Returns `day` if it is a batch date that has begun, or one `on_record` from an earlier schedule."""
    if day in on_record:
        return day
    schedule = config.schedule
    before, latest = schedule.batch_on(day), schedule.current(now)
    if day != before:
        raise UsageError(
            f"{day} is a {day:%A}, and batches are due {schedule.batch_days}. The one before it is {before}."
        )
    if day > latest:
        raise UsageError(f"{day} has not begun in {config.timezone}. The latest batch date is {latest}.")
    return day


def require_range(
    first: date, last: date, now: datetime, config: Config, *, on_record: Iterable[date] = ()
) -> list[date]:
    """The batch dates from `first` to `last` that have begun. There must be at least one.

    The dates `on_record` count too, though the schedule may have changed since.
    """
    if first > last:
        raise UsageError(f"{first} is after {last}. Give the earlier date first.")
    schedule = config.schedule
    latest = schedule.current(now)
    if (min(last, latest) - first).days > MOST_YEARS * 365:
        raise UsageError(f"{first} to {last} is over the limit of {MOST_YEARS} years. Check the years.")
    recorded = [day for day in on_record if first <= day <= last]
    days = sorted({*schedule.between(first, min(last, latest)), *recorded})
    if not days:
        raise UsageError(
            f"No batch date that has begun lies from {first} to {last}. "
            f"Batches are due {schedule.batch_days}, and the latest is {latest}."
        )
    return days


def require_words(**options: str) -> None:
    """Refuses an option that is blank, still a placeholder, or unfit to be stored.

    Each keyword is the option's name on the command line.
    """
    for name, text in options.items():
        if _TOKEN.search(text):
            raise UsageError(
                f"--{name} holds a token. It goes into the audit trail, which others read, so take it out."
            )
        if _NOT_UNICODE.search(text):
            raise UsageError(f"--{name} holds a broken character. Send it as UTF-8, with no character cut in half.")
        if not text.strip():
            raise UsageError(f"--{name} is blank. It goes into the audit trail, so fill it in.")
        if _PLACEHOLDER.fullmatch(text.strip().strip("\"'“”")):
            raise UsageError(
                f"--{name} {text.strip()} is a placeholder. It goes into the audit trail, so use your own words."
            )
