"""Going back and forth between model versions, by the real decisions and the advised commands, in memory."""

import copy
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from evalcore.errors import Refused
from evalcore.jobs.contact import decisions
from evalcore.rules.incidents.status import situation_of
from evalcore.rules.models.approvals import withdrawn_versions
from evalcore.rules.records.facts import Command
from evalcore.rules.records.journal import Approval
from tests.support.bench import Bench, Crowd, Retrained
from tests.support.desk import weekly


def decide(team, name, *arguments, **options):
    with patch.object(decisions, "record", lambda _programme, now, entries: team.settle(now, *entries(team.history))):
        getattr(decisions, name)(SimpleNamespace(config=team.config), team.now, *arguments, by="ana", **options)


def resume(team):
    decide(team, "resume", team.history.open_incidents[0].id, cause="c", fix="f")


def advice(team):
    return situation_of(team.history, team.now, team.config).next_command


@cache
def _sound(kind):
    team = kind(customers=12_000).set(acceptance={"precision": 0.4})
    assert all(team.run_weeks(7))
    return team


def sound(kind=Crowd):
    """Seven sound weeks, lived once and then copied."""
    team = _sound(kind)
    shared = (team.history, team.config, *team.frames.values(), *team.shelf.batches.values())
    return copy.deepcopy(team, {id(value): value for value in (*shared, *team.shelf.inspections.values())})


def v2_failed():
    team = sound()
    team.version, team.base.fidelity = "v2", 0
    decide(team, "approve", "v2")
    team.run_until_paused(most=4)
    return team


@pytest.mark.parametrize("back", [("approve", "v1"), ("rollback",)])
def test_a_failed_version_that_is_approved_again_is_paused_again(back):
    team = v2_failed()
    decide(team, *back)
    resume(team)
    team.check_now()  # the pipeline still scores with v2
    assert advice(team) == Command("check")
    decide(team, "approve", "v2")
    team.check(team.week, hour=7)
    assert team.incidents == ["early_stop"] and not team.open


def test_automatic_approval_does_not_undo_a_rollback():
    team = sound(Retrained)
    team.base.fidelity = 0
    team.run_until_paused(most=4)
    decide(team, "rollback", to="week-3")
    resume(team)
    assert team.run_weeks(1) == [False] and team.incidents == ["unapproved_model"]


def test_a_return_to_a_version_whose_own_newest_list_failed_is_no_evidence():
    team = sound()
    team.base.fidelity = 0
    team.run_weeks(1, through=team.history.feed.complete_through)  # v1 fails while the feed is a week behind
    team.version = "v2"
    decide(team, "approve", "v2")
    team.run_until_paused(most=4)
    decide(team, "rollback")
    with pytest.raises(Refused):
        resume(team)


def test_a_version_with_one_failed_list_cannot_borrow_the_record_of_those_before_it():
    team = sound(Retrained).set(acceptance={"precision": 0.3})
    team.base.fidelity = 0
    team.run_weeks(1, through=team.history.feed.complete_through)
    team.run_weeks(12 - team.week)
    decide(team, "approve", "week-7")
    with pytest.raises(Refused):
        resume(team)


def test_a_return_by_approve_is_not_blamed_for_the_version_in_between():
    team = sound()
    team.version, team.base.fidelity = "v2", 0
    decide(team, "approve", "v2")
    team.check_now()
    team.contact()
    team.pass_week()
    team.version, team.base.fidelity = "v1", 1
    team.check_now()
    decide(team, "approve", "v1")
    team.check(team.week, hour=7)
    team.evaluate(team.week, day=1)
    assert team.incidents == [] and team.history.latest(Approval).kind == "rollback"


def test_the_advised_rollback_names_a_version_from_before_the_failure_and_leads_to_a_resume():
    team = sound(Retrained)
    team.base.fidelity = 0
    team.run_until_paused(most=4)
    team.run_weeks(2)
    assert advice(team) == Command("rollback", ("--to", "week-6"), asks=("by",))
    decide(team, "rollback", to="week-6")
    assert advice(team).name == "resume"


def test_an_override_opens_the_gate_and_no_twin_incident():
    team = v2_failed()
    team.run_weeks(8)
    team.check_now()
    assert team.alerts(team.week)["precision"] == "firing"
    decide(team, "override", 1, reason="r", days=7)
    assert team.open and team.incidents == ["early_stop"]


def test_weeks_of_high_costs_open_no_incident_about_the_model():
    bench = Bench()
    for week, frame in enumerate(weekly([0.4] * 20)):
        bench.set(economics={"cost": 10 if week < 10 else 35}).check(week, frame)
        bench.evaluate(week + 1)
    assert "economics" in bench.incidents and "precision" not in bench.incidents


def test_after_a_rollback_with_the_list_already_out_another_check_is_not_advised():
    team = Crowd()
    team.run_weeks(2)
    team.version = "v2"
    decide(team, "approve", "v2")
    team.check_now()
    decide(team, "rollback")
    assert not team.open and advice(team) == Command("status")


def test_an_incident_keeps_its_breach_however_long_ago_that_was():
    bench = Bench().set(acceptance={"precision": 0.5})
    bench.backfill(weekly([0.3] * 6 + [0.48] * 31))
    bench.check(41, next(weekly([0.48], 41)))
    (opened,) = bench.status(41).incidents
    assert opened.incident.readings[-1].verdict == "breach"


def test_approving_the_newest_version_closes_the_incident_of_a_skipped_one():
    team = Crowd()
    team.run_weeks(2)
    team.version = "v2"
    team.run_weeks(1)
    team.version = "v3"
    team.check_now()
    decide(team, "approve", "v3")
    assert team.incidents == [] and advice(team) == Command("check")


@cache
def _adopted_after_a_failure():
    team = Crowd(customers=6000).set(acceptance={"precision": 0.4})
    for version, weeks, fidelity in (("v1", 5, 1), ("v2", 5, 1), ("v3", 6, 0), ("v4", 9, 0)):
        team.version, team.base.fidelity = version, fidelity
        for _ in range(weeks):
            team.deliver(team.week, team.frame())
            team.inspect(team.week, team.at(25), live=False)
            team.pass_week()
    team.evaluate(team.week)
    team.check_now()
    return team


def test_the_advised_rollback_is_to_the_newest_backfilled_version_with_a_good_record():
    team = copy.deepcopy(_adopted_after_a_failure())
    assert team.incidents and advice(team) == Command("rollback", ("--to", "v2"), asks=("by",))


@pytest.mark.parametrize("back", [{"name": "rollback", "to": "v2"}, {"name": "approve", "version": "v2"}])
def test_a_return_to_a_backfilled_version_resumes_and_withdraws_the_failed_one(back):
    team = copy.deepcopy(_adopted_after_a_failure())
    decide(team, **back)
    resume(team)
    team.check_now()  # the pipeline still scores with v4
    assert team.incidents == ["unapproved_model"] and advice(team) == Command("check")


def test_a_return_to_a_backfilled_version_takes_back_every_version_approved_since():
    team = copy.deepcopy(_adopted_after_a_failure())
    decide(team, "approve", "v4")
    team.version = "v5"
    team.pass_week()
    team.check_now()
    decide(team, "approve", "v5")
    decide(team, "rollback", to="v2")
    assert withdrawn_versions(team.history) == {"v4", "v5"}
    with pytest.raises(Refused, match="Give --to one of"):
        decide(team, "rollback")
