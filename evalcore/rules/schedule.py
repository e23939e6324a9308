"""When batches are due, and their cutoffs and label windows. Days are local; instants are UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

Period = Literal["day", "week", "month"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
LONGEST_PERIOD = timedelta(days=31)
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

_DAYS_IN: dict[Period, float] = {"day": 1, "week": 7, "month": 365.25 / 12}


@dataclass(frozen=True)
class Schedule:
    """One batch each period, in the programme's zone. Only this class knows the day and the period."""

    zone: ZoneInfo
    every: Period = "week"
    on: int = 7  # the ISO weekday, where Monday is 1; or the day of the month, up to 28

    @property
    def period_days(self) -> float:
        """The mean number of days from one batch to the next."""
        return _DAYS_IN[self.every]

    @property
    def batch_days(self) -> str:
        """The days that have a batch, as in "batches are due every Thursday"."""
        if self.every == "week":
            return f"every {WEEKDAYS[self.on - 1].title()}"
        if self.every == "month":
            return f"on day {self.on} of every month"
        return "every day"

    def day_of(self, instant: datetime) -> date:
        """The local day on which `instant` falls."""
        return instant.astimezone(self.zone).date()

    def instant(self, day: date, hour: int = 0) -> datetime:
        """When the local clock shows `hour` on `day`. Hour 0 of a batch date is that batch's cutoff."""
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hour)).astimezone(UTC)

    def batch_on(self, day: date) -> date:
        """The batch date on or before `day`."""
        return self._date_of(self._number_of(day))

    def current(self, now: datetime) -> date:
        """The date of the batch whose period holds `now`."""
        return self.batch_on(self.day_of(now))

    def after(self, day: date, batches: int = 1) -> date:
        """The batch date that many batches later, or earlier if `batches` is negative.

        `day` need not be a batch date, so the dates of an earlier schedule lead on to those of this one.
        """
        if batches < 0 and self.batch_on(day) < day:
            batches += 1
        return self._date_of(self._number_of(day) + batches)

    def periods(self, earlier: date, later: date) -> float:
        """How many batch periods lie between two days."""
        return (later - earlier).days / self.period_days

    def between(self, first: date, last: date) -> list[date]:
        """The batch dates from `first` to `last`, both included."""
        numbers = range(self._number_of(first), self._number_of(last) + 1)
        return [day for day in map(self._date_of, numbers) if day >= first]

    def window(self, batch_date: date, days: int) -> tuple[datetime, datetime]:
        """The half-open label window `[cutoff, cutoff + days local days)`."""
        return self.instant(batch_date), self.instant(batch_date + DAY * days)

    def as_it_was(self, batch_date: date, next_batch_date: date) -> "Schedule":
        """The schedule under which these two were neighbours. The config may have changed since."""
        if next_batch_date - batch_date == DAY:
            return Schedule(self.zone, "day")
        if next_batch_date - batch_date == WEEK:
            return Schedule(self.zone, "week", batch_date.isoweekday())
        return Schedule(self.zone, "month", batch_date.day)

    def _number_of(self, day: date) -> int:
        """The running number of the batch on or before `day`."""
        if self.every == "month":
            return day.year * 12 + day.month - 1 - (day.day < self.on)
        if self.every == "week":
            return (day.toordinal() - self.on) // 7  # day 1 of the calendar is a Monday
        return day.toordinal()

    def _date_of(self, number: int) -> date:
        if self.every == "month":
            year, month = divmod(number, 12)
            return date(year, month + 1, self.on) if year >= date.min.year else date.min
        ordinal = number * 7 + self.on if self.every == "week" else number
        return date.fromordinal(max(ordinal, 1))


def last_day(batch_date: date, days: int) -> date:
    """The last local day inside a label window."""
    return batch_date + DAY * (days - 1)


def is_mature(batch_date: date, days: int, complete_through: date, today: date) -> bool:
    """Whether the feed has declared the window's last day complete, and that day is past."""
    return last_day(batch_date, days) <= complete_through and last_day(batch_date, days) < today
