"""Evidence is counted in weeks. Daily batches share nearly all their label days, so a week of them counts once.

A weekly or a monthly batch is a week of its own.
"""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Protocol, TypeVar

from evalcore.rules.schedule import WEEK


class Dated(Protocol):
    """Any record of one batch."""

    @property
    def batch_date(self) -> date: ...


D = TypeVar("D", bound=Dated)


def by_week(records: Iterable[D]) -> list[list[D]]:
    """Groups records that stand in date order. A group holds the seven days from its first record."""
    weeks: list[list[D]] = []
    for record in records:
        if weeks and record.batch_date - weeks[-1][0].batch_date < WEEK:
            weeks[-1].append(record)
        else:
            weeks.append([record])
    return weeks


def a_week_apart(records: Iterable[D]) -> list[D]:
    """The first record of each week. Their first seven days do not overlap."""
    return [week[0] for week in by_week(records)]


def leading_up_to(day: date, records: Sequence[D]) -> list[D]:
    """Those of these earlier records that lie a week or more from each other and from `day`, counting back from it."""
    kept = []
    for record in reversed(records):
        if day - record.batch_date >= WEEK:
            kept.append(record)
            day = record.batch_date
    return kept[::-1]


def last_weeks(records: Iterable[D], count: int) -> list[D]:
    """The records of the last `count` weeks that have any."""
    return [record for week in by_week(records)[-count:] for record in week]
