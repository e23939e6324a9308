"""Batch dates."""

from datetime import UTC, date

from evalcore.rules.schedule import Schedule
from tests.support.desk import sunday


def test_a_range_holds_its_sundays_and_both_ends():
    assert Schedule(UTC).between(date(2026, 1, 4), date(2026, 1, 18)) == [sunday(0), sunday(1), sunday(2)]
    assert Schedule(UTC).between(date(2026, 1, 5), date(2026, 1, 17)) == [sunday(1)]
