"""Lists and money figures where a cost, a save rate or a value is a column, or a group has its own threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import UsageError
from evalcore.rules.contact.listing import build_list, policy_of
from evalcore.rules.contact.prices import precision_floor
from evalcore.rules.gate import closed_because
from evalcore.stats.reasons import Reason
from tests.support.desk import customers, sunday, weekly, worked_example
from tests.support.frames import delivery_of

LTV = {"value": {"column": "ltv"}}


@pytest.fixture
def priced(bench):
    return bench.set(features={"numeric": ["ltv"]}, economics=LTV)


def with_ltv(seed=0):
    frame = customers(seed, ltv=lambda rng, rows: rng.lognormal(5, 1, rows).round())
    return frame.assign(churned=np.random.default_rng(seed + 99).random(len(frame)) < frame["score"])


def rows_of(frame, ids):
    return frame.set_index("customer_id").loc[list(ids)]


def test_a_checks_gain_is_that_of_the_contacts_and_not_of_the_holdouts(bench):
    frame = customers(0)
    check = bench.check(0, frame)
    contacted = rows_of(frame, bench.handout(0))
    assert check.contacts == len(contacted) < check.list_size
    assert check.expected_gain.value == pytest.approx((50 * contacted["score"] - 10).sum())


def test_a_scorecards_gain_and_its_rivals_count_the_contacts(bench):
    check = bench.check(0, worked_example())
    bench.evaluate(5)
    card = bench.card(0)
    assert card.contacts == check.contacts < 200
    for precision, gain in [
        (card.metrics.precision, card.metrics.gain),
        *((b.precision, b.gain) for b in card.baselines[1:]),
    ]:
        assert gain.value == pytest.approx(check.contacts * (50 * precision.value - 10))


def test_under_a_column_the_list_is_ranked_by_expected_gain_which_must_be_positive(priced):
    frame = pd.DataFrame(
        [
            ("risky but worth little", 0.9, 40),
            ("breaks even", 0.4, 100),
            ("best", 0.3, 1000),
            ("second", 0.8, 200),
            ("under the threshold", 0.2, 9000),
            ("blank", 0.9, None),
            ("negative", 0.9, -5),
        ],
        columns=["customer_id", "score", "ltv"],
    )
    batch = delivery_of(frame, priced.config).batch
    selection = build_list(batch, sunday(0), policy_of(priced.config, 0.25))
    assert batch.ids.take(selection.rows).to_pylist() == ["best", "second"]
    assert (selection.eligible, selection.unprofitable, selection.unpriced) == (2, 2, 2)


def test_excluded_customers_are_counted_and_leave_their_places_to_others(bench):
    batch = delivery_of(worked_example(), bench.config).batch
    selection = build_list(replace(batch, barred=batch.scores != 0.3), sunday(0), policy_of(bench.config, 0.25))
    assert (selection.barred, selection.eligible, set(batch.scores[selection.rows])) == (100, 160, {0.3})


def test_the_floor_is_the_precision_at_which_the_list_would_gain_nothing(priced):
    frame = with_ltv()
    check = priced.set(contact={"holdout_share": 0}).check(0, frame)
    listed = rows_of(frame, priced.handout(0))
    revenue = (listed["score"] * 0.25 * listed["ltv"]).sum()
    assert check.expected_gain.value == pytest.approx(revenue - 10 * len(listed))
    # Scaling every chance of churn down until the revenue only covers the cost:
    assert check.break_even == pytest.approx(listed["score"].mean() * 10 * len(listed) / revenue)
    assert precision_floor(priced.history, priced.config) == check.break_even


def test_a_scorecard_and_its_slices_sum_each_customers_own_figures(priced):
    priced.set(
        features={"numeric": ["ltv", "fee"], "categorical": ["plan"]},
        economics={"cost": {"column": "fee"}},
        scorecard={"slices": ["plan"]},
    )
    frame = with_ltv().assign(plan=["a", "b"] * 1000, fee=[5, 12] * 1000)
    priced.backfill([frame])
    card = priced.card(0)
    frame["listed"] = frame["customer_id"].isin(priced.shelf.inspections[card.check_id].ids)
    frame["gain"] = frame["listed"] * (frame["churned"] * 0.25 * frame["ltv"] - frame["fee"])
    assert card.metrics.gain.value == pytest.approx(frame["gain"].sum())
    assert [group.label for group in card.slices] == ["a", "b"]
    for group in card.slices:
        own = frame[frame["plan"] == group.label]
        assert group.gain.value == pytest.approx(own["gain"].sum())
        assert group.confusion.fp == (own["listed"] & ~own["churned"]).sum()
        assert group.confusion.fn == (~own["listed"] & own["churned"]).sum()


def test_a_batch_from_before_the_column_has_no_gain_rather_than_a_wrong_one(bench):
    bench.backfill([worked_example()])
    bench.set(economics=LTV).evaluate(5)
    assert (bench.card(0).metrics.gain.value, bench.card(0).metrics.gain.reason) == (None, Reason.NO_TERMS)


@pytest.mark.parametrize(("churner", "stayer", "state"), [(80, 800, "firing"), (800, 80, "ok")])
def test_the_economics_rule_sees_whether_the_churners_are_the_valuable_ones(priced, churner, stayer, state):
    frames = [frame.assign(ltv=np.where(frame["churned"], churner, stayer)) for frame in weekly([0.3] * 6)]
    priced.backfill(frames)
    assert priced.alert("economics", 10).state == state


def test_where_no_customer_can_pay_contact_pauses_until_one_can(priced):
    check = priced.check(0, with_ltv().assign(ltv=lambda frame: frame["ltv"] % 40))
    assert (check.list_size, priced.incidents) == (0, ["economics"])
    assert not priced.resume(priced.at(0, hour=8))
    priced.check(1, with_ltv(1))
    standing = [opened for opened in priced.status(1).incidents if opened.incident.rule == "economics"]
    assert standing[0].evidence.met


def test_a_cost_that_the_released_list_cannot_bear_closes_the_gate_at_once(priced):
    worth = priced.check(0, with_ltv()).economics.churner_worth
    for cost, codes in [(worth - 1, []), (worth + 1, ["gate.cannot_pay"])]:
        config = priced.set(economics={"cost": cost}).config
        assert [reason.code for reason in closed_because(priced.history, priced.at(0, hour=9), config)] == codes


def test_a_group_may_have_its_own_threshold(bench):
    own = {"column": "plan", "values": {"pro": 0.1, "trial": 0.8}}
    bench.set(features={"categorical": ["plan"]}, contact={"thresholds": own, "cap": 2000, "holdout_share": 0})
    frame = customers(0, plan=lambda rng, rows: rng.choice(["pro", "trial", "basic"], rows))
    bench.check(0, frame)
    wanted = frame["score"] >= frame["plan"].map({**own["values"], "basic": 0.25})
    assert set(bench.handout(0)) == set(frame["customer_id"][wanted])


def test_a_groups_threshold_needs_a_categorical_feature(bench):
    with pytest.raises(UsageError, match=r"contact\.thresholds\.column names 'plan'"):
        bench.set(features={"numeric": ["plan"]}, contact={"thresholds": {"column": "plan", "values": {"pro": 0.1}}})


@pytest.mark.parametrize("given", [{"col": "ltv"}, "ltv", -1])
def test_a_term_that_is_neither_a_number_nor_a_column_gets_one_message(bench, given):
    with pytest.raises(UsageError) as raised:
        bench.set(economics={"value": given})
    assert str(raised.value).count("economics.value") == 1


@pytest.mark.parametrize(
    "edit", [{"contact": {"thresholds": {"column": "plan", "values": {"a": 0.1}}}}, {"economics": {"cost": 11}}]
)
def test_an_edit_that_would_change_a_waiting_list_needs_a_new_check(priced, edit):
    priced.set(features={"categorical": ["plan"]}).check(0, with_ltv().assign(plan=["a", "b"] * 1000))
    waiting = replace(priced.history, releases=())
    reasons = closed_because(waiting, priced.at(0, hour=9), priced.set(**edit).config)
    assert [reason.code for reason in reasons] == ["gate.terms_changed"]
