"""Batch dates, against pandas' own calendars."""

from datetime import UTC, date, timedelta

import pandas as pd
import pytest

from evalcore.config.timetable import Timetable

FIRST, LAST = date(2023, 11, 30), date(2025, 3, 2)
DAYS = [FIRST + timedelta(days=number) for number in range((LAST - FIRST).days + 1)]


def calendar(frequency, shift=0):
    return [day.date() + timedelta(days=shift) for day in pd.date_range("2023-01-01", "2026-01-01", freq=frequency)]


@pytest.mark.parametrize(
    ("keys", "dates"),
    [
        ({}, calendar("W-SUN")),
        ({"on": "Thursday"}, calendar("W-THU")),
        ({"on": "monday"}, calendar("W-MON")),
        ({"every": "day"}, calendar("D")),
        ({"every": "month"}, calendar("MS")),
        ({"every": "month", "on": 28}, calendar("MS", 27)),
    ],
)
def test_every_day_finds_the_batches_around_it(keys, dates):
    schedule = Timetable(**keys).in_zone(UTC)
    assert schedule.between(FIRST, LAST) == [day for day in dates if FIRST <= day <= LAST]
    for day in DAYS:
        earlier, later = [other for other in dates if other < day], [other for other in dates if other > day]
        assert schedule.batch_on(day) == (day if day in dates else earlier[-1])
        assert (schedule.after(day), schedule.after(day, 3)) == (later[0], later[2])
        assert (schedule.after(day, -1), schedule.after(day, -2)) == (earlier[-1], earlier[-2])


@pytest.mark.parametrize(
    "keys",
    [
        {"on": 3},
        {"on": "thu"},
        {"every": "day", "on": "monday"},
        {"every": "month", "on": 29},
        {"every": "month", "on": "monday"},
    ],
)
def test_a_day_that_the_period_lacks_is_refused(keys):
    with pytest.raises(ValueError, match="`on`"):
        Timetable(**keys)
