"""Which threshold is advised, and what it is said to gain."""

from dataclasses import replace

import numpy as np
import pytest

from evalcore.rules.batch import Outcomes
from evalcore.rules.contact.listing import play, policy_of
from evalcore.rules.scorecards.advice import Setting, advise, best_threshold
from evalcore.rules.scorecards.trial import Trial, plan_trial
from tests.support.desk import customers, steady, sunday, weekly, worked_example
from tests.support.facts import codes_in
from tests.support.frames import delivery_of

DEAR = {"cost": 20, "save_rate": 0.1}
PLAIN = {"cooldown_days": 0, "holdout_share": 0}


def past_of(bench, frames):
    """Each frame as a matured batch in which nobody was contacted."""
    past = []
    for week, frame in enumerate(frames):
        batch = delivery_of(frame, bench.config).batch
        churned = frame.set_index("customer_id")["churned"][batch.ids.to_pylist()].to_numpy(bool)
        past.append((sunday(week), batch, Outcomes(churned, np.zeros(len(batch), bool), np.ones(len(batch)))))
    return past


def policy(bench):
    return policy_of(bench.config, bench.config.contact.threshold)


def advice_of(bench, frames, warm_up=0):
    past = [
        (day, batch, outcomes if n >= warm_up else None)
        for n, (day, batch, outcomes) in enumerate(past_of(bench, frames))
    ]
    return advise(
        Trial(past, policy(bench)), Setting(version="v1", floor=bench.config.acceptance.precision), bench.at(20)
    )


def calibrated(frame, seed):
    return frame.assign(churned=np.random.default_rng(seed).random(len(frame)) < frame["score"])


@pytest.mark.parametrize(
    ("current", "gain", "advised"), [(0.95, 0, 0.6), (0.8, 1100, 0.6), (0.5, 2000, 0.5), (0.2, 1625, 0.6)]
)
def test_the_worked_example(bench, current, gain, advised):
    advice = advice_of(bench.set(contact={**PLAIN, "threshold": current}), [worked_example()])
    assert advice.current.gain.value == pytest.approx(gain)  # 200 places expect 72.5 churners
    assert (advice.recommended, advice.best.contacts, advice.best.gain.value) == (advised, 100, 2000)
    assert advice_of(bench.set(economics=DEAR), [worked_example()]).recommended is None


def test_a_low_cap_cuts_the_best_list_among_its_ties(bench):
    advice = advice_of(bench.set(contact={**PLAIN, "cap": 70, "threshold": 0.8}), [worked_example()])
    assert (advice.recommended, advice.best.size, advice.best.gain.value) == (0.6, 70, 1100 + 30 * 15)


def test_contacts_and_gain_leave_out_the_holdouts(bench):
    best = advice_of(bench.set(contact={"cooldown_days": 0, "threshold": 0.5}), [worked_example()]).best
    assert (best.size, best.contacts, best.gain.value) == (100, 80, 1600)


def test_scores_of_one_decimal_give_no_list_over_the_cap(bench):
    frames = [calibrated(steady(week).round({"score": 1}), week) for week in range(3)]
    advice = advice_of(bench.set(contact={**PLAIN, "cap": 110}), frames)
    assert [batch.size for batch in advice.weeks] == [110] * 3 and advice.best.contacts == 110
    assert np.mean([batch.gain.value for batch in advice.weeks]) == pytest.approx(advice.best.gain.value)


def test_the_current_figures_are_of_the_lists_that_the_check_builds(bench):
    bench.set(contact={"threshold": 0.4, "holdout_share": 0})
    frames = [calibrated(steady(week), week) for week in range(7)]
    sizes = [bench.check(week, frame.drop(columns="churned")).list_size for week, frame in enumerate(frames)]
    advice = advice_of(bench, frames, warm_up=3)
    assert [batch.size for batch in advice.weeks] == sizes[3:]
    assert advice.current.contacts == np.mean(sizes[3:]) < 0.8 * sizes[0]


def test_a_threshold_that_only_reads_higher_by_chance_is_not_advised(bench):
    bench.set(contact={**PLAIN, "threshold": 0.2, "cap": 1000})  # break-even, and so truly the best
    advices = [advice_of(bench, [calibrated(customers(seed), seed)]) for seed in range(12)]
    assert {advice.recommended for advice in advices} == {0.2}
    assert any("threshold.not_clearly" in codes_in(advice.summary) for advice in advices)


def test_a_sure_but_tiny_lead_is_not_worth_a_change(bench):
    rows = np.arange(2000)
    frame = customers(0).assign(score=np.select([rows < 1000, rows < 1100], [0.9, 0.3], 0.1), churned=rows < 1000)
    advice = advice_of(bench.set(contact={**PLAIN, "cap": 2000}), [frame])
    assert advice.curve[0].advantage.low > 0 and advice.recommended == 0.25


def test_a_change_comes_in_few_digits_and_with_its_lead(bench):
    frames = [calibrated(steady(week), week) for week in range(4)]
    advice = advice_of(bench.set(contact={**PLAIN, "threshold": 0.7, "cap": 600}), frames)
    assert 0.15 <= advice.recommended <= 0.35 and advice.recommended == round(advice.recommended, 2)
    assert advice.best.advantage.low > 0
    assert advice.best.advantage.value == pytest.approx(advice.best.gain.value - advice.current.gain.value)


def test_long_tied_scores_are_advised_in_the_fewest_digits_that_give_the_same_lists(bench):
    frame = worked_example().replace({"score": {0.6: 0.2984987847831941, 0.3: 0.2912, 0.9: 0.95}})
    assert advice_of(bench.set(contact={**PLAIN, "threshold": 0.9}), [frame]).recommended == 0.298


def test_a_recommendation_under_the_floor_names_the_best_that_is_not(bench):
    advice = advice_of(bench.set(acceptance={"precision": 0.7}), [worked_example()])
    caveat = advice.summary.values["parts"][-1]
    assert (caveat.code, caveat.values["safe"]) == ("threshold.under_floor", 0.9)


def test_one_lucky_customer_at_the_top_makes_no_recommendation(bench):
    frame = customers(0)
    frame = frame.assign(churned=frame["score"].rank(ascending=False).isin([1, 500, 900]))
    assert advice_of(bench, [frame]).recommended is None
    assert best_threshold(past_of(bench, [frame]), policy(bench)) is None


def test_a_model_with_no_threshold_gets_the_best_that_pays(bench):
    assert best_threshold(past_of(bench, weekly([0.6] * 5)), policy(bench)) == 0.6


def test_a_list_of_which_nobody_was_left_alone_keeps_its_threshold(bench):
    ((day, batch, outcomes),) = past_of(bench, [worked_example()])
    contacted = replace(outcomes, weights=(batch.scores < 0.25) * 1.0)
    advice = advise(Trial([(day, batch, contacted)], policy(bench)), Setting(version="v1"), bench.at(20))
    assert advice.recommended == 0.25 and advice.current.gain.value is None


@pytest.mark.parametrize("value", [200, {"column": "ltv"}])
def test_the_rows_that_a_trial_drops_change_no_list(bench, value):
    bench.set(
        features={"numeric": ["ltv"], "categorical": ["plan"]},
        contact={"cap": 15, "thresholds": {"column": "plan", "values": {"pro": 0.5}}},
        economics={"value": value},
    )
    rng = np.random.default_rng(0)
    extra = {"ltv": rng.lognormal(5, 1, 2000), "plan": rng.choice(["pro", "basic"], 2000), "churned": False}
    past = past_of(bench, [steady(week).assign(**extra) for week in range(6)])
    past = [(day, replace(batch, barred=batch.keys % 5 == 0), outcomes) for day, batch, outcomes in past]
    trial = Trial(past, policy(bench))
    for threshold in (0.0, 0.3, 0.6, 0.8):
        whole = play([(day, batch) for day, batch, _ in past], replace(policy(bench), threshold=threshold))
        newest, rows = trial.last_list(trial.lists(threshold))
        assert newest.keys[rows].tolist() == past[-1][1].keys[list(whole)[-1].rows].tolist()
        assert len(newest) < 600


@pytest.mark.parametrize(
    ("batches", "released", "played", "counted", "warm"),
    [
        (20, [], range(4, 20), range(12, 20), True),
        (8, [], range(8), range(3, 8), True),
        (2, [], range(2), [1], False),
        (2, [-3, -2, -1], range(2), range(2), True),
    ],
)
def test_only_batches_with_a_full_cooldown_are_counted(batches, released, played, counted, warm):
    days = [sunday(week) for week in range(batches)]
    plan = plan_trial(days, days[-8:], released=list(map(sunday, released)), cooldown_days=28, period=7)
    assert (plan.played, plan.counted, plan.warm) == (tuple(map(sunday, played)), tuple(map(sunday, counted)), warm)
