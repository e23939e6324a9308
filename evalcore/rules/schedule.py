"""When batches are due, and their cutoffs and label windows. Days are local; instants are UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)
WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Schedule:
    """One batch each Sunday, in the programme's zone. Only this class knows the weekday and the period."""

    zone: ZoneInfo

    def day_of(self, instant: datetime) -> date:
        """The local day on which `instant` falls."""
        return instant.astimezone(self.zone).date()

    def instant(self, day: date, hour: int = 0) -> datetime:
        """When the local clock shows `hour` on `day`. Hour 0 of a batch date is that batch's cutoff."""
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hour)).astimezone(UTC)

    def batch_on(self, day: date) -> date:
        """The batch date on or before `day`."""
        return day - DAY * (day.isoweekday() % 7)

    def current(self, now: datetime) -> date:
        """The date of the batch whose period holds `now`."""
        return self.batch_on(self.day_of(now))

    def after(self, batch_date: date, batches: int = 1) -> date:
        """The batch date that many batches later, or earlier if `batches` is negative."""
        return batch_date + WEEK * batches

    def periods(self, earlier: date, later: date) -> float:
        """How many batch periods lie between two days."""
        return (later - earlier) / WEEK

    def between(self, first: date, last: date) -> list[date]:
        """The batch dates from `first` to `last`, both included."""
        start = self.batch_on(first + WEEK - DAY)
        return [self.after(start, number) for number in range((last - start).days // WEEK.days + 1)]

    def window(self, batch_date: date, days: int) -> tuple[datetime, datetime]:
        """The half-open label window `[cutoff, cutoff + days local days)`."""
        return self.instant(batch_date), self.instant(batch_date + DAY * days)


def last_day(batch_date: date, days: int) -> date:
    """The last local day inside a label window."""
    return batch_date + DAY * (days - 1)


def is_mature(batch_date: date, days: int, complete_through: date, today: date) -> bool:
    """Whether the feed has declared the window's last day complete, and that day is past."""
    return last_day(batch_date, days) <= complete_through and last_day(batch_date, days) < today
