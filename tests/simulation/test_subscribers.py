from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from evalcore.rules.batch import among
from evalcore.simulation.subscribers import Subscribers, Traits


def base(seed=0, **traits):
    return Subscribers(Traits(**traits), date(2026, 1, 4), ZoneInfo("UTC"), seed)


def test_a_seed_gives_the_same_customers():
    assert base().batch().digest() == base().batch().digest() != base(1).batch().digest()


@pytest.mark.parametrize(("fidelity", "save_rate"), [(1, 0), (0.5, 0), (1, 0.5)])
def test_the_true_risk_is_what_happens(fidelity, save_rate):
    people = base(customers=100_000, save_rate=save_rate)
    people.fidelity = fidelity
    batch, risk = people.batch(), people.true_risk()
    top = batch.scores > 0.3
    people.contact(batch.keys[top])
    weeks = [people.live_week()[1] for _ in range(5)]
    churned = among(batch.keys, np.concatenate([week.keys[week.at < np.datetime64("2026-02-03")] for week in weeks]))
    assert churned[top].mean() == pytest.approx(risk[top].mean() * (1 - save_rate), abs=0.02)
    assert churned[~top].mean() == pytest.approx(risk[~top].mean(), abs=0.003)


def leaving_times(people, weeks):
    """When each customer of the first batch cancels, once all of them were contacted."""
    keys = people.batch().keys
    people.contact(keys)
    events = [people.live_week()[1] for _ in range(weeks)]
    return np.concatenate([week.at[np.isin(week.keys, keys)] for week in events])


def test_a_save_that_only_delays_moves_the_first_weeks_cancellations_five_weeks_on():
    unsaved = leaving_times(base(save_rate=0), weeks=1)
    delayed = leaving_times(base(save_rate=1, save_delay_days=35), weeks=6)
    assert delayed.min() >= np.datetime64("2026-02-03")  # nobody leaves within the 30 days
    assert len(unsaved) > 50 and np.isin(unsaved + np.timedelta64(35, "D"), delayed).all()


def test_only_the_responding_plan_is_saved():
    people = base(save_rate=1, responding_plan="plus")
    batch = people.batch()
    people.contact(batch.keys)
    plans = batch.categorical["plan"]
    assert {plans.labels[code] for code in plans.codes[among(batch.keys, people.live_week()[1].keys)]} == {
        "basic",
        "premium",
    }
