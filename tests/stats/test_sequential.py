import numpy as np
import pandas as pd
import pytest

from evalcore.stats.sequential import Stratum, risk_difference, share_prevented


def test_the_hillstrom_difference_is_reproduced(shared_data):
    visits = pd.read_csv(shared_data / "hillstrom.csv.gz").groupby("segment")["visit"].agg(["size", "sum"])
    found = risk_difference([Stratum(*visits.loc["Mens E-Mail"].tolist(), *visits.loc["No E-Mail"].tolist())])
    assert found.value == pytest.approx(0.0766, abs=5e-5)
    assert 0.06 < found.low < 0.0700 and 0.0832 < found.high < 0.09  # wider than the one-look interval


def test_weekly_looks_mislead_in_under_one_year_in_twenty():
    rng = np.random.default_rng(0)
    misled = 0
    for _ in range(400):
        held, contacted = rng.binomial(40, 0.6, 52).cumsum(), rng.binomial(160, 0.6, 52).cumsum()
        looks = [risk_difference([Stratum(40 * n, held[n - 1], 160 * n, contacted[n - 1])]) for n in range(1, 53)]
        misled += any(look.low > 0 or look.high < 0 for look in looks)
    assert misled <= 20


def test_a_changed_ratio_confounds_nothing():
    strata = [Stratum(500, 400, 500, 400), Stratum(100, 20, 900, 180)]
    assert risk_difference(strata).value == pytest.approx(0)


def test_the_share_prevented_is_one_minus_the_risk_ratio():
    found = share_prevented([Stratum(1000, 600, 4000, 1800)])
    assert found.low < found.value == pytest.approx(0.25)
    assert found.high > 0.25
