"""Timelines in, alerts out."""

import numpy as np
import pytest

from evalcore.jobs.monitor.backfill import backfill
from evalcore.rules.triggers.state import state_after
from tests.support.desk import customers, weekly
from tests.support.team import Team

VERDICTS = {"o": "ok", "b": "breach", "?": "unknown"}


@pytest.mark.parametrize(
    ("timeline", "state"),
    [("", "unknown"), ("??", "unknown"), ("ob", "pending"), ("bob", "pending"), ("bb", "firing"), ("b?", "pending"),
     ("b??b", "firing"), ("bb?", "firing"), ("bbo", "firing"), ("bbob", "firing"), ("bbo?o", "ok")],
)  # fmt: skip
def test_unknown_neither_advances_nor_resets(timeline, state):
    assert state_after((VERDICTS[each] for each in timeline), fire_after=2, clear_after=2) == state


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
def test_precision_pauses_when_two_pools_running_are_proven_under_the_floor(desk, precisions, state):
    desk.set(acceptance={"precision": 0.5}).backfill(weekly(precisions))
    incidents = desk.evaluate(20).situation.incidents
    assert desk.alerts(20)["precision"] == state
    assert [each.incident.rule for each in incidents] == (["precision"] if state == "firing" else [])


def test_the_default_floor_is_break_even(desk):
    desk.backfill(weekly([0.12] * 5))
    assert [each.incident.rule for each in desk.evaluate(10).situation.incidents] == ["precision"]


def test_a_hard_limit_can_be_declared_a_watch_item(desk):
    desk.set(triggers={"precision": "review"}, acceptance={"precision": 0.5}).backfill(weekly([0.3] * 5))
    assert desk.check(10, customers(0)).open and desk.alerts(10)["precision"] == "firing"


def test_versions_are_never_pooled(desk):
    desk.set(batches={"model_version": "model"}, acceptance={"precision": 0.5})
    desk.backfill([*weekly([0.2] * 3, model="a"), *weekly([0.2] * 3, 3, model="b")])
    assert desk.alerts(11)["precision"] == "unknown"


@pytest.mark.parametrize(("precision", "state", "lasting"), [(0.6, "ok", "ok"), (0.2, "unknown", "firing")])
def test_figures_after_contact_can_show_a_floor_met_but_no_breach(desk, precision, state, lasting):
    desk.set(batches={"listed": "listed"}, acceptance={"precision": 0.5})
    desk.backfill(weekly([precision] * 8, listed=np.arange(2000) < 200))
    assert desk.evaluate(13).situation.incidents == () and desk.show(3).scorecard.basis == "after_contact"
    assert (desk.alerts(13)["precision"], desk.alerts(13)["lasting_unknown"]) == (state, lasting)


def test_a_model_no_better_than_chance_fails_every_watch_item_and_pauses_nothing(desk):
    desk.set(features={"categorical": ["top"]}, scorecard={"slices": ["top"]}, economics={"cost": 0.1})
    desk.backfill(weekly([0.6] * 4 + [0.05] * 5, top=np.arange(2000) < 200))
    assert desk.evaluate(14).situation.incidents == ()
    watched = ("recall", "roc_auc", "baseline", "calibration", "slices", "early_warning")
    assert {rule: desk.alerts(14)[rule] for rule in watched} == dict.fromkeys(watched, "firing")


def test_five_in_fourteen_against_0_59_is_a_lead_and_no_finding(desk):
    desk.set(features={"categorical": ["group"]}, scorecard={"slices": ["group"]})
    rows = np.arange(2000)
    desk.backfill(weekly([0.6] * 6, group=np.where((rows >= 115) & (rows < 129), "small", "rest")))
    small = next(group for group in desk.show(5).scorecard.slices if group.label == "small")
    assert (small.churners, small.rows) == (5, 14) and desk.alerts(11)["slices"] == "ok"


def test_a_missed_sunday_alerts_from_monday(desk):
    desk.check(0, customers(0))
    assert (desk.alerts(1)["missed_sunday"], desk.alerts(1, day=1)["missed_sunday"]) == ("ok", "firing")
    desk.check(1, customers(1), day=1)
    assert desk.alerts(1, day=2)["missed_sunday"] == "ok"


def test_success_with_no_holdout_is_no_early_warning(tmp_path, no_pages):
    team = Team(tmp_path, customers=8000, save_rate=0.9)
    team.edit("cap = 200", "cap = 1000\nholdout_share = 0")
    first, last = team.deliver_past(4)
    backfill(team.programme, team.at(hour=1), first, last)
    team.run_weeks(4)
    (alert,) = (each for each in team.status().alerts if each.rule == "early_warning")
    assert "could explain" in str(alert.readings) and team.messages() == []


def test_a_decay_is_warned_about_a_week_later_and_success_is_not(tmp_path, no_pages):
    team = Team(tmp_path, customers=12_000, save_rate=0.5)
    team.add("[acceptance]\nprecision = 0.45")
    team.run_weeks(10)
    assert team.messages() == [] and team.alerts()["precision"] == "ok"
    team.base.sharpness = 0.62
    team.run_weeks(1)
    assert [each.title for each in team.messages()] == ["churnwatch: Review: Early warning from the first days"]
