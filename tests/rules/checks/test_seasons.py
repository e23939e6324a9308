"""A feature may creep as far as a season takes it. A step of the same size, or a longer creep, is drift."""

import numpy as np
import pytest

from tests.support.bench import Bench
from tests.support.desk import normal, steady


def drifted_weeks(shifts):
    bench, weeks = Bench().set(features={"numeric": ["usage"]}), []
    for week, shift in enumerate(shifts):
        usage = normal(shift)(np.random.default_rng([week, 1]), 2000)
        check = bench.check(week, steady(week).assign(usage=usage))
        if check.feature_drift[0].verdict == "breach":
            weeks.append(week)
    return weeks


def test_half_a_year_of_a_seasonal_swing_is_no_drift():
    assert drifted_weeks(0.3 * np.cos(np.pi * np.arange(28) / 26)) == []


@pytest.mark.parametrize("week", [6, 22])
def test_a_step_is_drift_at_once_and_stays_so(week):
    assert drifted_weeks([0] * week + [0.5] * 5) == list(range(week, week + 5))


def test_a_creep_that_is_faster_than_a_season_is_drift():
    assert 15 in drifted_weeks(0.07 * np.arange(16))
