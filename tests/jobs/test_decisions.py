from datetime import timedelta

import pytest

from evalcore.errors import Refused, UsageError
from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.history import history
from evalcore.rules.records.facts import Command
from tests.support.desk import customers, sunday, weekly
from tests.support.outbox import worded_outbox


def resume(desk, week, incident=1, hour=10):
    return decisions.resume(desk.programme, desk.at(week, hour=hour), incident, by="ana", cause="c", fix="f")


def messages(desk):
    return worded_outbox(desk.programme)


def broken(seed):
    return customers(seed).assign(score=0.5)


def test_a_pause_never_clears_itself_and_a_data_fault_needs_a_passing_check(desk):
    desk.check(0, broken(0))
    with pytest.raises(Refused, match="No check has passed"):
        resume(desk, 0)
    assert not desk.check(1, customers(1)).open
    assert resume(desk, 1).open and desk.gate(1).customers


def test_each_incident_is_resumed_on_its_own(desk):
    desk.check(0, broken(0))
    decisions.pause(desk.programme, desk.at(0, hour=7), by="bo", reason="Legal review")
    desk.check(0, customers(0), hour=8)
    assert not resume(desk, 0, 1).open
    assert resume(desk, 0, 2).open


def test_a_decision_needs_a_name(desk):
    with pytest.raises(UsageError, match="--by"):
        decisions.pause(desk.programme, desk.at(0), by=" ", reason="why")


def test_a_message_says_what_happened_what_to_do_and_where_and_repeats_daily(desk):
    desk.check(0, broken(0))
    for day, hour in [(0, 20), (1, 6), (1, 7)]:
        desk.check(0, day=day, hour=hour)
    first, reminder = messages(desk)
    assert first.title == "churnwatch: Contact paused, incident 1: The batch is broken"
    assert all(words in first.body for words in ("collapsed", "churnwatch check", "incident-1.html", "Owner: ana"))
    assert reminder.title.startswith("churnwatch: Still paused") and reminder.at == desk.at(0, day=1)


def test_a_backfill_of_a_terrible_year_opens_and_sends_nothing_until_a_live_run(desk):
    desk.backfill([*weekly([0.05] * 51), broken(0)])
    assert desk.status(56).incidents == () and messages(desk) == [] and not desk.gate(56).open
    result = desk.check(56, customers(1))
    assert not result.open and [standing.incident.rule for standing in result.situation.incidents] == ["precision"]


def test_loosening_a_limit_is_recorded_and_closes_no_incident(desk):
    desk.set(acceptance={"precision": 0.5}).backfill(weekly([0.3] * 5))
    desk.evaluate(10)
    assert not desk.set(acceptance={"precision": 0.1}).check(10, customers(0)).open
    with pytest.raises(Refused):
        resume(desk, 10)
    awaited = desk.status(10).incidents[0].evidence.found
    assert (awaited.code, awaited.values["batches"]) == ("resume.too_soon", 0)
    assert "acceptance.precision from 0.5 to 0.1" in [e.text for e in history(desk.programme) if e.kind == "policy"][-1]


@pytest.mark.parametrize("fixed", [True, False])
def test_lists_are_scored_while_paused_so_that_a_fix_can_be_shown(desk, fixed):
    desk.set(acceptance={"precision": 0.5}).backfill(weekly([0.2] * 9))
    desk.evaluate(13)
    for week, frame in enumerate(weekly([0.6 if fixed else 0.48] * 2, 14), 14):
        desk.check(week, frame)
    desk.evaluate(20)
    desk.check(20, customers(0))
    if fixed:
        assert resume(desk, 20).open and desk.evaluate(21).situation.incidents == ()
    else:
        with pytest.raises(Refused, match=r"is 0\.48"):
            resume(desk, 20)


@pytest.mark.parametrize("cost", [60, 40], ids=["nobody pays", "this list does not pay"])
def test_losing_costs_pause_without_blaming_the_model_and_need_new_costs(desk, cost):
    desk.backfill(weekly([0.6] * 5))
    result = desk.set(economics={"cost": cost}).check(10, customers(0))
    assert [standing.incident.rule for standing in result.situation.incidents] == ["economics"]
    with pytest.raises(Refused, match="those of the incident"):
        resume(desk, 10)
    with pytest.raises(Refused):
        resume(desk.set(economics={"cost": cost + 1}), 10)
    assert resume(desk.set(economics={"cost": 10}), 10).open


def test_an_override_expires(desk):
    desk.set(features={"numeric": ["x"]}).check(0, customers(0, x=None))
    assert decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="x is unused", days=2).open
    assert desk.status(0).incidents[0].override.until == desk.at(0, hour=7) + timedelta(days=2)
    assert desk.check(0, hour=8).open and desk.gate(0, day=1).open and not desk.gate(0, day=2).open


def blank_scores(frame, rows):
    return frame.assign(score=frame["score"].mask(frame.index >= len(frame) - rows))


def test_an_override_covers_only_the_batch_that_the_person_saw(desk):
    desk.check(0, blank_scores(customers(0), 1))
    assert decisions.override(desk.programme, desk.at(0, 1), 1, by="ana", reason="just one row", days=14).open
    result = desk.check(1, blank_scores(customers(1), 1900))
    assert not result.open and len(result.situation.incidents) == 2


def test_lists_released_under_an_override_are_judged(desk):
    desk.set(acceptance={"precision": 0.5})
    for week, frame in enumerate(weekly([0.1] * 5)):
        desk.check(week, blank_scores(frame, 1))
        assert decisions.override(desk.programme, desk.at(week, 1), week + 1, by="ana", reason="one row", days=42).open
    assert "precision" in [standing.incident.rule for standing in desk.evaluate(9).situation.incidents]


def test_resuming_on_the_default_floor_opens_no_economics_incident(desk):
    desk.backfill(weekly([0.05] * 9))
    desk.evaluate(13)
    for week, frame in enumerate(weekly([0.26] * 2, 14), 14):
        desk.check(week, frame)
    desk.evaluate(20)
    assert resume(desk, 20).incidents == ()


def test_corrected_labels_resume_a_pause_that_missing_ones_caused(desk):
    desk.set(acceptance={"precision": 0.5}).backfill(weekly([0.6] * 5))
    complete = list(desk.events)
    for week, frame in enumerate(weekly([0.6] * 5, 5), 5):
        desk.deliver(week, frame)
    desk.events, complete = complete + desk.events[len(complete) :: 4], desk.events
    desk.backfill((frame.drop(columns="churned") for frame in weekly([0.6] * 5, 5)), first=5)
    assert [standing.incident.rule for standing in desk.evaluate(14, accept_labels=True).situation.incidents] == [
        "precision"
    ]
    desk.events = complete
    desk.evaluate(15)
    assert resume(desk, 15).incidents == ()


def test_a_list_made_under_an_older_cap_is_not_released(desk):
    decisions.pause(desk.programme, desk.at(0, hour=1), by="ana", reason="Budget")
    desk.check(0, customers(0))
    assert resume(desk.set(contact={"cap": 50}), 0).reasons[0].code == "gate.terms_changed"
    assert desk.check(0, hour=11).check.list_size == 50 and desk.gate(0).open


@pytest.mark.parametrize("every", [8, 4, 2])
def test_replacing_the_model_faster_than_labels_mature_escapes_no_pause(desk, every):
    desk.set(batches={"model_version": "model"}, acceptance={"precision": 0.5})
    for week, frame in enumerate(weekly([0.1] * 13)):
        if week and not week % every:
            decisions.approve(desk.programme, desk.at(week, hour=1), f"v{week // every}", by="ana")
        desk.check(week, frame.assign(model=f"v{week // every}"))
    assert "precision" in [standing.incident.rule for standing in desk.evaluate(13).situation.incidents]


def test_no_override_releases_a_list_over_the_cap(desk):
    desk.set(batches={"listed": "listed"}, contact={"threshold": 0}).check(0, customers(0, listed=True))
    with pytest.raises(Refused, match="the cap is 200"):
        decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="just once", days=1)
    assert not desk.status(0).open


def test_the_first_version_is_adopted_and_any_other_waits_for_approval(desk):
    assert desk.set(batches={"model_version": "model"}).check(0, customers(0, model="v1")).open
    result = desk.check(1, customers(1, model="v2"))
    assert not result.open and result.situation.next_command == Command("approve", ("v2",), asks=("by",))
    with pytest.raises(Refused):
        decisions.override(desk.programme, desk.at(1), 1, by="ana", reason="hurry", days=1)
    assert not decisions.approve(desk.programme, desk.at(1, hour=7), "v2", by="ana", threshold=0.5).open
    result = desk.check(1, hour=8)
    assert result.open and result.check.threshold == 0.5


def test_a_rollback_restores_the_threshold_and_resumes_on_that_versions_record(desk):
    desk.set(batches={"model_version": "model"}, acceptance={"precision": 0.5}, contact={"holdout_share": 0.5})
    desk.set(triggers={"early_stop": "review", "net_loss": "review"})
    desk.backfill(weekly([0.6] * 4, model="v1"))
    assert desk.check(8, *weekly([0.6], 8, model="v1")).open
    decisions.approve(desk.set(contact={"threshold": 0.4}).programme, desk.at(8, 1), "v2", by="ana", threshold=0.4)
    for week, frame in enumerate(weekly([0.2] * 5, 9, model="v2"), 9):
        desk.check(week, frame)
    assert desk.evaluate(18).situation.next_command == Command("rollback", asks=("by",))
    situation = decisions.rollback(desk.programme, desk.at(19, hour=1), by="ana")
    assert (situation.version, situation.threshold) == ("v1", 0.25)
    resume(desk, 19, hour=2)
    result = desk.check(19, *weekly([0.6], 19, model="v1"))
    assert result.open and result.check.reference == tuple(map(sunday, range(4)))
    with pytest.raises(Refused, match="--to"):
        decisions.rollback(desk.programme, desk.at(19, 1), by="ana")


def test_a_rollback_withdraws_the_other_versions_list(desk):
    desk.set(batches={"model_version": "model"}).check(0, customers(0, model="v1"))
    decisions.approve(desk.programme, desk.at(0, 6), "v2", by="ana")
    assert desk.check(1, customers(1, model="v2")).open
    decisions.rollback(desk.programme, desk.at(1, hour=7), by="ana")
    assert "no longer the approved one" in desk.gate(1).reasons[0]


def test_a_new_normal_is_accepted_by_pinning_the_reference(desk):
    desk.backfill([customers(week) for week in range(4)])
    assert [finding.code for finding in desk.check(9, customers(9, 900)).check.pauses] == ["row_count"]
    decisions.approve(desk.programme, desk.at(9, hour=7), "unversioned", by="ana", reference=[sunday(9)])
    desk.check(9, hour=8)
    assert resume(desk, 9).open and desk.check(10, customers(10, 900)).check.findings == ()


def test_an_edit_of_the_threshold_outranks_an_approved_one_even_once_it_is_undone(desk):
    desk.check(0, customers(0))
    decisions.approve(desk.programme, desk.at(0, hour=7), "unversioned", by="ana", threshold=0.1)
    used = [
        desk.set(contact={"threshold": configured}).check(week, customers(week)).check.threshold
        for week, configured in enumerate([0.25, 0.4, 0.25], 1)
    ]
    assert used == [0.1, 0.4, 0.25]


def test_a_version_is_approved_as_its_batches_spell_it(desk):
    desk.set(batches={"model_version": "model"}).check(0, customers(0, model="1.0"))
    decisions.approve(desk.programme, desk.at(0, hour=7), "2.0", by="ana")
    assert desk.check(1, customers(1, model="2.0")).open
    decisions.rollback(desk.programme, desk.at(1, hour=7), by="ana", to="1.0")
    assert desk.check(2, customers(2, model="1.0")).open


def test_batches_that_stop_naming_a_version_can_be_approved(desk):
    desk.set(batches={"model_version": "model"}).check(0, customers(0, model="v1"))
    del desk.values["batches"]["model_version"]
    command = desk.set().check(1, customers(1)).situation.next_command
    assert command == Command("approve", ("unversioned",), asks=("by",))
    decisions.approve(desk.programme, desk.at(1, hour=7), "unversioned", by="ana")
    assert desk.check(1, hour=8).open


def test_costs_that_cannot_pay_close_the_gate_before_any_run(desk):
    desk.check(0, customers(0))
    desk.set(economics={"cost": 50})
    assert (desk.gate(0).customers, desk.status(0).open) == ((), False)
    desk.check(0, hour=7)
    decisions.override(desk.programme, desk.at(0, hour=8), 1, by="ana", reason="a trial", days=1)
    assert desk.gate(0).open


def test_a_mended_file_does_not_reopen_the_list_that_an_override_released(desk):
    desk.check(0, broken(0))
    assert decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="r", days=0.05).open
    desk.check(0, customers(0), hour=9)
    assert not resume(desk, 0).open and "its override has ended" in desk.gate(0).reasons[0]
    assert desk.check(1, customers(1)).open


def test_an_overridden_list_stays_open_once_its_own_file_passes(desk):
    desk.check(0, customers(0))
    desk.check(1, customers(1, 900))
    decisions.override(desk.programme, desk.at(1, hour=7), 1, by="ana", reason="r", days=1)
    decisions.approve(desk.programme, desk.at(1, hour=8), "unversioned", by="ana", reference=[sunday(1)])
    desk.check(1, hour=9)
    assert resume(desk, 1).open and desk.gate(1, day=3).open


def test_a_list_made_under_a_shorter_cooldown_is_not_released(desk):
    decisions.pause(desk.set(contact={"cooldown_days": 0}).programme, desk.at(0, hour=5), by="ana", reason="r")
    desk.check(0, customers(0))
    assert resume(desk.set(contact={"cooldown_days": 28}), 0).reasons[0].code == "gate.terms_changed"
