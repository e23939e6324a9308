"""Sundays, cutoffs and label windows. Days are local; instants are UTC."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)
WEEK = timedelta(days=7)


def local_day(instant: datetime, zone: ZoneInfo) -> date:
    return instant.astimezone(zone).date()


def local_instant(day: date, zone: ZoneInfo, hour: int = 0) -> datetime:
    """When the local clock shows `hour` on `day`. With hour 0 on a Sunday, this is the cutoff."""
    return (datetime.combine(day, time(), zone) + timedelta(hours=hour)).astimezone(UTC)


def sunday_of(day: date) -> date:
    """The Sunday on or before `day`."""
    return day - timedelta(days=day.isoweekday() % 7)


def latest_sunday(now: datetime, zone: ZoneInfo) -> date:
    return sunday_of(local_day(now, zone))


def batch_dates(first: date, last: date) -> list[date]:
    """The Sundays from `first` to `last`, both included."""
    start = sunday_of(first + WEEK - DAY)
    return [start + WEEK * n for n in range((last - start).days // 7 + 1)]


def last_day(batch_date: date, days: int) -> date:
    """The last local day inside a window."""
    return batch_date + DAY * (days - 1)


def window(batch_date: date, days: int, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """The half-open window `[cutoff, cutoff + days local days)`."""
    return local_instant(batch_date, zone), local_instant(batch_date + DAY * days, zone)


def is_mature(batch_date: date, days: int, complete_through: date, today: date) -> bool:
    """The feed has declared the window's last day complete, and that day is past."""
    return last_day(batch_date, days) <= complete_through and last_day(batch_date, days) < today
