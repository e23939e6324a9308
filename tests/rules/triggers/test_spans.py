"""Pools, references and first days are spans of time, so daily batches are not independent evidence."""

import tomllib
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.in_memory import Loop
from evalcore.config.file import parse_config
from evalcore.config.schema import Acceptance
from evalcore.rules.models.reference import reference_of
from evalcore.rules.schedule import DAY, Schedule
from evalcore.rules.scorecards.pools import pools_of, weeks_in_a_pool
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.projection import projections
from evalcore.simulation.exports import CONFIG
from evalcore.simulation.subscribers import Subscribers, Traits

START = date(2026, 1, 1)


def spans(schedule, days):
    """The first and last day of each pool, counted from `START`."""
    cards = [SimpleNamespace(batch_date=START + DAY * day, doubt=None) for day in days]
    pools = pools_of(cards, weeks_in_a_pool(Acceptance(), schedule), schedule)
    return [((pool.cards[0].batch_date - START).days, (pool.batch_date - START).days) for pool in pools]


def test_daily_batches_make_one_pool_a_week_of_four_whole_weeks():
    daily = Schedule(None, "day")
    assert spans(daily, range(27)) == []
    assert spans(daily, range(41)) == [(0, 27), (7, 34)]


def test_two_monthly_batches_make_a_pool():
    assert spans(Schedule(None, "month", 1), [0, 31, 59]) == [(0, 31), (31, 59)]


def test_weekly_history_still_counts_after_a_change_to_daily_batches():
    assert spans(Schedule(None, "day"), [0, 7, 14, 21, *range(28, 35)]) == [(0, 21), (7, 34)]


def programme(every, customers, cap):
    values = tomllib.loads(CONFIG.format(timezone="UTC", threshold=0.25)) | {"schedule": {"every": every}}
    del values["features"], values["scorecard"]
    values["contact"]["cap"] = cap
    config = parse_config(values, Path())
    return Loop(Subscribers(Traits(customers), START, config.zone, seed=1), config)


def run_until(loop, day):
    while loop.base.batch_date < day and not loop.history.open_incidents:
        loop.week(replace(loop.base.batch(), numeric={}, categorical={}))


@pytest.mark.parametrize(
    ("every", "cap", "reference", "sound_days", "most_days"), [("day", 30, 22, 42, 16), ("month", 200, 3, 90, 40)]
)
def test_a_useless_model_is_stopped_on_first_days_that_do_not_overlap(every, cap, reference, sound_days, most_days):
    loop, fell = programme(every, 12_000, cap), START + DAY * sound_days
    run_until(loop, fell)
    assert not loop.messages and len(reference_of(loop.history, None)) == reference
    loop.base.fidelity = 0
    run_until(loop, fell + DAY * most_days)
    (incident,) = loop.history.open_incidents
    assert incident.rule == "early_stop"
    days = [reading.batch_date for reading in projections(Present(loop.history, incident.at, loop.config), newest=99)]
    assert min((later - earlier).days for earlier, later in pairwise(days)) >= 7
