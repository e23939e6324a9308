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
