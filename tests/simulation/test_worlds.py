from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from evalcore.rules.batch import among
from evalcore.simulation.subscribers import Subscribers, Traits
from evalcore.simulation.worlds import WORLDS, mix
from evalcore.stats.drift import rank_correlation

START = date(2026, 1, 4)


def world(*names, customers=5000, seed=0, start=START, **traits):
    return Subscribers(mix(Traits(customers, **traits), *names), start, ZoneInfo("UTC"), seed)


def weekly_churn(people, weeks):
    return np.array([len(people.live_week()[0]) for _ in range(weeks)])


def cancellation_days(people, weeks):
    times = np.concatenate([people.live_week()[1].at for _ in range(weeks)])
    return np.array([time.day for time in times.tolist()])


def test_a_base_with_none_of_the_harder_traits_keeps_the_customers_of_its_seed():
    people = Subscribers(Traits(), START, ZoneInfo("Europe/London"), 0)
    for week in range(20):
        if week == 8:
            people.fidelity, people.sharpness = 0.8, 0.7
        batch = people.batch()
        people.contact(batch.keys[batch.scores > 0.25])
        cancelled, _ = people.live_week()
    assert (len(cancelled), cancelled[:3]) == (71, ["C00000907", "C00004467", "C00003581"])


@pytest.mark.parametrize(
    "names",
    [
        ("billing_days", "weekly_retraining"),
        ("all_on_the_first", "seasons"),
        ("some_on_the_first", "shocks", "dip_and_surge", "growth_campaign"),
    ],
)
def test_the_true_precision_is_what_happens_in_a_mix(names):
    people = world(*names, customers=40_000, campaign_week=0, start=date(2026, 1, 11))
    weekly_churn(people, 3)  # to 1 February, whose 30 days hold the 1st twice
    batch, risk = people.batch(), people.true_risk()
    top = batch.scores > 0.25
    truth = people.true_precision(batch.keys[top])
    weeks = [people.live_week()[1] for _ in range(5)]
    churned = among(batch.keys, np.concatenate([week.keys[week.at < np.datetime64("2026-03-03")] for week in weeks]))
    assert churned[top].mean() == pytest.approx(truth, abs=0.03)
    assert churned[~top].mean() == pytest.approx(risk[~top].mean(), abs=0.004)


def test_cancellations_fall_on_the_first_for_the_share_that_is_billed_then():
    assert set(cancellation_days(world("all_on_the_first"), 9)) == {1}
    assert (cancellation_days(world("some_on_the_first"), 13) == 1).mean() == pytest.approx(0.32, abs=0.05)


def test_with_billing_days_even_the_riskiest_seldom_leave_within_a_week():
    shares = []
    for names in ((), ("billing_days",)):
        people = world(*names, customers=30_000)
        batch = people.batch()
        shares.append(among(batch.keys, people.live_week()[1].keys)[batch.scores > 0.7].mean())
    assert shares[1] < 0.3 < shares[0]


def test_a_fortnight_of_half_the_churn_is_followed_by_a_surge():
    usual = weekly_churn(world(customers=20_000, seasonality=0), 30)
    relative = weekly_churn(world("dip_and_surge", customers=20_000, seasonality=0), 30) / usual
    dip = np.argmin(relative[:26] + relative[1:27])
    assert relative[dip : dip + 4] == pytest.approx([0.55, 0.55, 1.5, 1.5], abs=0.2)


def test_shocks_move_weekly_churn_by_about_a_quarter():
    churn = weekly_churn(world("shocks", customers=10_000, seasonality=0), 80)
    assert np.log(churn).std() == pytest.approx(0.23, abs=0.06)


def test_the_offer_improves_over_half_a_year():
    people, rates = world("better_offer", customers=100), []
    for _ in range(4):
        rates.append(people.save_rate)
        weekly_churn(people, 13)
    assert rates == pytest.approx([0.25, 0.425, 0.6, 0.6])


def test_a_campaign_grows_the_base_by_half_with_new_ids():
    people = world("growth_campaign", customers=800)
    weekly_churn(people, 10)
    assert len(people.batch()) == 800
    weekly_churn(people, 10)
    assert len(set(people.batch().keys)) == 1200


def test_low_churn_is_one_in_a_hundred_a_month():
    assert world("low_churn", customers=20_000).true_risk().mean() == pytest.approx(0.01, abs=0.002)


def test_late_labels_cover_three_days_fewer():
    assert world(customers=10).complete_through(START) == date(2026, 1, 3)
    assert world("late_labels", customers=10).complete_through(START) == date(2025, 12, 31)


def test_each_version_ranks_and_scales_a_little_differently_while_the_customers_stay_the_same():
    plain, retrained, versions, scales = world(), world("monthly_retraining"), [], []
    for _ in range(9):
        true_scores, scores = plain.batch().scores, retrained.batch().scores
        assert 0.96 < rank_correlation(true_scores, scores).value < 0.99
        versions.append(retrained.version)
        scales.append(scores.mean() / true_scores.mean())
        assert plain.live_week()[0] == retrained.live_week()[0]
    assert versions == ["v1"] * 4 + ["v2"] * 4 + ["v3"]
    assert np.ptp(scales[:4]) < 0.04 < np.ptp(scales)


def test_all_worlds_mix_and_an_unknown_name_is_refused():
    assert mix(Traits(), *WORLDS).retrain_weeks == 4
    with pytest.raises(ValueError, match="shocks"):
        mix(Traits(), "shock")
