"""Timelines in, alerts out."""

import numpy as np
import pytest

from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.state import state_after
from tests.support.bench import Crowd
from tests.support.desk import customers, sunday, weekly

VERDICTS = {"o": "ok", "b": "breach", "?": "unknown"}


@pytest.mark.parametrize(
    ("timeline", "state"),
    [("", "unknown"), ("??", "unknown"), ("ob", "pending"), ("bob", "pending"), ("bb", "firing"), ("b?", "pending"),
     ("b??b", "firing"), ("bb?", "firing"), ("bbo", "firing"), ("bbob", "firing"), ("bbo?o", "ok")],
)  # fmt: skip
def test_unknown_neither_advances_nor_resets(timeline, state):
    assert state_after((VERDICTS[letter] for letter in timeline), fire_after=2, clear_after=2) == state


@pytest.mark.parametrize(
    ("precisions", "state"),
    [
        ([0.3] * 3, "unknown"),
        ([0.3] * 4, "pending"),
        ([0.3] * 5, "firing"),
        ([0.49] * 8, "ok"),  # under the floor, but not provably
        ([0.6] * 5 + [0.2] + [0.6] * 2, "ok"),
        ([0.3] * 5 + [0.6] * 4, "ok"),
    ],
)
def test_precision_pauses_when_two_pools_running_are_proven_under_the_floor(bench, precisions, state):
    bench.set(acceptance={"precision": 0.5}).backfill(weekly(precisions))
    bench.evaluate(20)
    assert bench.alerts(20)["precision"] == state
    assert bench.incidents == (["precision"] if state == "firing" else [])


def test_the_default_floor_is_break_even(bench):
    bench.backfill(weekly([0.12] * 5))
    bench.evaluate(10)
    assert bench.incidents == ["precision"]


def test_a_hard_limit_can_be_declared_a_watch_item(bench):
    bench.set(triggers={"precision": "review"}, acceptance={"precision": 0.5}).backfill(weekly([0.3] * 5))
    bench.check(10, customers(0))
    assert bench.open and bench.alerts(10)["precision"] == "firing"


def test_lists_are_pooled_whichever_versions_made_them(bench):
    bench.set(batches={"model_version": "model"}, acceptance={"precision": 0.5})
    bench.backfill([*weekly([0.2] * 3, model="a"), *weekly([0.2] * 3, 3, model="b")])
    assert bench.alerts(11)["precision"] == "firing"


@pytest.mark.parametrize(("precision", "state", "lasting"), [(0.6, "ok", "ok"), (0.2, "unknown", "firing")])
def test_figures_after_contact_can_show_a_floor_met_but_no_breach(bench, precision, state, lasting):
    bench.set(batches={"listed": "listed"}, acceptance={"precision": 0.5})
    bench.backfill(weekly([precision] * 8, listed=np.arange(2000) < 200))
    bench.evaluate(13)
    assert bench.incidents == [] and bench.card(3).basis == "after_contact"
    assert (bench.alerts(13)["precision"], bench.alerts(13)["lasting_unknown"]) == (state, lasting)


def test_a_model_no_better_than_chance_fails_every_watch_item_and_pauses_nothing(bench):
    bench.set(features={"categorical": ["top"]}, scorecard={"slices": ["top"]}, economics={"cost": 0.1})
    bench.backfill(weekly([0.6] * 4 + [0.05] * 5, top=np.arange(2000) < 200))
    bench.evaluate(14)
    assert bench.incidents == []
    watched = ("recall", "roc_auc", "baseline", "calibration", "slices", "early_warning")
    assert {rule: bench.alerts(14)[rule] for rule in watched} == dict.fromkeys(watched, "firing")


def test_five_in_fourteen_against_0_59_is_a_lead_and_no_finding(bench):
    bench.set(features={"categorical": ["group"]}, scorecard={"slices": ["group"]})
    rows = np.arange(2000)
    bench.backfill(weekly([0.6] * 6, group=np.where((rows >= 115) & (rows < 129), "small", "rest")))
    small = next(group for group in bench.card(5).slices if group.label == "small")
    assert (small.churners, small.rows) == (5, 14) and bench.alerts(11)["slices"] == "ok"


def test_a_missed_sunday_alerts_from_monday(bench):
    bench.check(0, customers(0))
    assert (bench.alerts(1)["missed_sunday"], bench.alerts(1, day=1)["missed_sunday"]) == ("ok", "firing")
    bench.check(1, customers(1), day=1)
    assert bench.alerts(1, day=2)["missed_sunday"] == "ok"


def test_success_with_no_holdout_is_no_early_warning():
    crowd = Crowd(customers=8000, save_rate=0.9)
    crowd.set(contact={"cap": 1000, "holdout_share": 0})
    for week in range(4):
        crowd.deliver(week, crowd.frame())
        crowd.inspect(week, crowd.at(4, hour=1), live=False)
        crowd.pass_week()
    crowd.score(crowd.at(4, hour=1), sunday(4) - DAY)
    crowd.run_weeks(4)
    readings = crowd.alert("early_warning", 8).readings
    assert "early.after_contact" in [reading.text.code for reading in readings] and crowd.news == []


def test_a_decay_is_warned_about_a_week_later_and_success_is_not():
    crowd = Crowd(customers=12_000, save_rate=0.5)
    crowd.set(acceptance={"precision": 0.45})
    crowd.run_weeks(10)
    assert crowd.news == [] and crowd.alerts(10)["precision"] == "ok"
    crowd.base.sharpness = 0.62
    crowd.run_weeks(1)
    assert crowd.alerts(11)["early_warning"] == "firing"
    assert {entry.rule for entry in crowd.news} == {"early_warning", "early_stop"}
