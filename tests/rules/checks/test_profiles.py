import numpy as np
import pytest

from evalcore.config.schema import Features
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.checks import profiles


@pytest.fixture
def profile_of(monkeypatch):
    monkeypatch.setattr(profiles, "_MOST_SORTED", 5000)

    def summarise(values):
        batch = Batch(None, np.arange(len(values)), np.zeros(len(values)), {"spend": values})
        return profiles.profile(Delivery(batch, "scores.csv"), "score", Features(numeric=("spend",))).features[0]

    return summarise


def test_a_long_column_has_exact_counts_and_extremes_and_close_percentiles(profile_of):
    values = np.random.default_rng(0).standard_normal(60_000)
    values[::3], values[[50_000, 59_998]], values[[40_000, 40_001]] = np.nan, (-9, 12), np.inf
    column = profile_of(values)
    valid = values[np.isfinite(values)]
    assert (column.blank, column.invalid, column.upto[-1]) == (20_000, 2, len(valid))
    assert (column.knots[0], column.knots[-1]) == (-9, 12)
    points = np.linspace(-2, 2, 9)
    truth = [(valid <= point).mean() for point in points]
    assert profiles.count_upto(column, points) / len(valid) == pytest.approx(truth, abs=0.02)


def test_one_other_value_beyond_the_sample_keeps_a_column_from_being_constant(profile_of):
    values = np.ones(60_000)
    assert profile_of(values).commonest == 60_000
    values[-1] = 2
    assert 59_900 < profile_of(values).commonest < 60_000
