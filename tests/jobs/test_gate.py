import csv
import json
import shutil

import pytest

import evalcore
from evalcore.errors import ContactClosed, NotDelivered, UsageError
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.export_list import export
from evalcore.jobs.monitor.check import check
from evalcore.jobs.publish.history import history
from tests.support.desk import customers, sunday
from tests.support.team import Team


def test_no_run_means_closed(desk):
    answer = desk.gate(0)
    assert (answer.open, answer.customers) == (False, ()) and "has not been checked" in answer.reasons[0]
    assert not desk.status(0).open


def test_a_permit_lasts_until_the_next_cutoff(desk):
    desk.check(0, customers(0))
    assert desk.gate(0, day=6, hour=23).open and not desk.gate(1, hour=0).open


def test_a_missing_file_stores_nothing(desk):
    with pytest.raises(NotDelivered):
        desk.check(0)
    assert history(desk.programme) == []
    desk.check(0, customers(0))
    before = history(desk.programme)
    with pytest.raises(NotDelivered):
        desk.check(1)
    assert history(desk.programme) == before and not desk.gate(1).open


@pytest.mark.parametrize("frame", [customers(0), customers(0).assign(score=0.5)], ids=["sound", "broken"])
def test_the_same_input_twice_changes_nothing(desk, frame):
    first = desk.check(0, frame)
    before = history(desk.programme)
    assert desk.check(0, frame.iloc[::-1], hour=8).check == first.check and history(desk.programme) == before


def test_a_released_list_cannot_be_replaced(desk):
    desk.check(0, customers(0))
    released = desk.gate(0).customers
    assert "already_released" in [finding.code for finding in desk.check(0, customers(1), hour=8).check.findings]
    assert desk.gate(0).customers == released


def test_a_broken_redelivery_closes_a_released_list_until_a_check_passes(desk):
    desk.check(0, customers(0))
    released = desk.gate(0).customers
    assert not desk.check(0, customers(0).assign(score=0.5), hour=7).open
    desk.check(0, customers(0), hour=8)
    decisions.resume(desk.programme, desk.at(0, hour=9), 1, by="ana", cause="c", fix="f")
    assert desk.gate(0).customers == released


def test_a_list_that_was_never_released_can_be_replaced_and_starts_no_cooldown(desk):
    decisions.pause(desk.set(contact={"threshold": 0}).programme, desk.at(0, hour=1), by="ana", reason="Legal review")
    desk.check(0, customers(0, 150))
    assert desk.check(1, customers(1, 150)).check.list_size == 150
    desk.check(1, customers(2, 140), hour=7)
    decisions.resume(desk.programme, desk.at(1, hour=8), 1, by="ana", cause="c", fix="f")
    assert desk.show(1).check.list_size == 140 and desk.gate(1).open and not desk.show(0).released


def test_a_past_sunday_gets_no_permit_and_opens_no_incident(desk):
    desk.deliver(0, customers(0).assign(score=0.5))
    desk.deliver(1, customers(1))
    results = [check(desk.programme, desk.at(2), sunday(week)) for week in (0, 1)]
    assert [(result.open, result.check.clean) for result in results] == [(False, False), (False, True)]
    assert {event.kind for event in history(desk.programme)} == {"policy", "check"}


@pytest.mark.parametrize(("day", "words"), [(sunday(1), "has not begun"), (sunday(0).replace(day=2), "is a Friday")])
def test_only_a_sunday_that_has_begun_can_be_checked(desk, day, words):
    with pytest.raises(UsageError, match=words):
        check(desk.programme, desk.at(0), day)


def test_a_failure_to_render_changes_no_decision(desk, monkeypatch, caplog, failing_pages):
    monkeypatch.setattr("evalcore.jobs.publish.after_commit.render_pages", lambda *_: {}["customer c17"])
    assert desk.check(0, customers(0)).open and desk.gate(0).open
    assert "KeyError" in caplog.text and "c17" not in caplog.text


def test_an_exported_formula_is_text_and_the_real_id_is_still_there(tmp_path):
    ids = ["=1+1", "+8613800000000", "-a", "007", 'a,"b"']
    export(ids, tmp_path / "list.csv")
    rows = list(csv.DictReader((tmp_path / "list.csv").read_text().splitlines()))
    assert [row["customer_id"] for row in rows] == ["'=1+1", "+8613800000000", "'-a", "007", 'a,"b"']
    assert [json.loads(row["customer_id_json"]) for row in rows] == ids
    export(ids, tmp_path / "list.json")
    assert json.loads((tmp_path / "list.json").read_text()) == ids


def test_a_program_that_asks_again_notices_a_replaced_or_vanished_store(tmp_path, no_pages):
    team = Team.ending_today(tmp_path, 0, customers=600)
    ledger = tmp_path / "state/ledger.sqlite"
    unchecked = shutil.copy(ledger, tmp_path / "unchecked.sqlite")
    team.deliver()
    team.check(hour=0)
    checked = shutil.copy(ledger, tmp_path / "checked.sqlite")
    listed = evalcore.contact_list(team.path)

    unchecked.replace(ledger)
    with pytest.raises(ContactClosed, match="has not been checked"):
        evalcore.contact_list(team.path)
    ledger.unlink()
    with pytest.raises(ContactClosed, match="no store"):
        evalcore.contact_list(team.path)
    assert not ledger.exists()
    checked.replace(ledger)
    assert evalcore.contact_list(team.path) == listed != []
