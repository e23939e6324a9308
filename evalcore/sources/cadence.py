"""The schedule that a run of batch dates follows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from statistics import median
from zoneinfo import ZoneInfo

from evalcore.config.timetable import Timetable
from evalcore.rules.schedule import WEEKDAYS, Period, Schedule

_MOST = 0.8  # of the dates must fit: a holiday may have moved a few


@dataclass(frozen=True)
class Cadence:
    """The two keys of `[schedule]`."""

    every: Period
    on: str | int | None = None

    @property
    def table(self) -> dict[str, str | int]:
        """The keys as the config's table."""
        return {"every": self.every} if self.on is None else {"every": self.every, "on": self.on}

    @property
    def keys(self) -> str:
        """The keys as a message spells them."""
        if self.on is None:
            return f'every = "{self.every}"'
        on = f'"{self.on}"' if isinstance(self.on, str) else self.on
        return f'every = "{self.every}" and on = {on}'

    def in_zone(self, zone: ZoneInfo) -> Schedule:
        """The schedule that these keys declare."""
        return Timetable.model_validate(self.table).in_zone(zone)


def cadence_of(days: Sequence[date]) -> Cadence | None:
    """The schedule that most of these sorted, distinct dates follow, if any. One date is taken to be weekly."""
    if not days:
        return None
    gap = median([(later - earlier).days for earlier, later in pairwise(days)] or [7])
    day_of_month, on_that_day = Counter(day.day for day in days).most_common(1)[0]
    weekday, on_that_weekday = Counter(day.weekday() for day in days).most_common(1)[0]
    if gap >= 28 and day_of_month <= 28 and on_that_day >= _MOST * len(days):
        return Cadence("month", day_of_month)
    if on_that_weekday >= _MOST * len(days):
        return Cadence("week", WEEKDAYS[weekday])
    if gap == 1:
        return Cadence("day")
    return None


def schedule_advice(days: Sequence[date]) -> str:
    """What to do about dates that are not the schedule's, as a sentence."""
    cadence = cadence_of(days)
    if cadence:
        return f"If those are the batch dates, set {cadence.keys} under [schedule]."
    return "A schedule is every day, one weekday, or one day of the month from 1 to 28."
