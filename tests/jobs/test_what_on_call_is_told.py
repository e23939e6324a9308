"""A message says how contact stands and why, at the time when somebody needs to know."""

import pytest

from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.publish.failures import record_failure
from evalcore.reports.text.sentences import say
from evalcore.rules.records.facts import Command
from evalcore.rules.schedule import DAY
from tests.support.desk import customers, sunday, weekly
from tests.support.oncall import OnCall, text_in
from tests.support.outbox import worded_outbox


def messages(desk):
    with desk.programme.store.read() as ledger:
        return ledger.messages()


def last_body(desk):
    return worded_outbox(desk.programme)[-1].body


def break_batch(desk):
    desk.check(0, customers(0, 400).assign(score=0.5))


def test_resuming_one_of_two_incidents_tells_what_still_holds_contact(desk):
    desk.check(0, customers(0, 400))
    for by in ("ana", "bo"):
        decisions.pause(desk.programme, desk.at(0, hour=7), by=by, reason="Legal review")
    decisions.resume(desk.programme, desk.at(0, hour=8), 1, by="ana", cause="c", fix="f")
    standing = messages(desk)[-1].standing
    assert (standing.state, standing.why.values["incident"], standing.advice.values["by"]) == ("paused", 2, "bo")
    assert "Next command: churnwatch resume 2 " in last_body(desk) and "Nothing" not in last_body(desk)


@pytest.mark.parametrize(("every", "week", "day"), [("week", 1, 0), ("day", 0, 1)])
def test_news_before_the_days_check_does_not_read_as_an_outage(desk, every, week, day):
    desk.set(schedule={"every": every}).check(0, customers(0, 400))
    evaluate(desk.programme, desk.at(week, day, 5))
    assert messages(desk) == []
    record_failure(desk.programme, desk.at(week, day, 5), "daily-evaluation", "The disk is full.")
    assert messages(desk)[-1].standing.state == "awaiting" and "closed" not in last_body(desk).lower()
    record_failure(desk.programme, desk.at(week, day, 6), "sunday-check", "The disk is full.")
    standing = messages(desk)[-1].standing
    assert (standing.state, standing.why.code, standing.command) == ("closed", "gate.unchecked", Command("check"))


@pytest.mark.parametrize("by_hand", [True, False], ids=["ended", "run out"])
def test_the_end_of_an_override_is_told_as_a_pause(desk, by_hand):
    break_batch(desk)
    decisions.override(desk.programme, desk.at(0, hour=7), 1, by="ana", reason="r", days=0.1)
    if by_hand:
        decisions.override(desk.programme, desk.at(0, hour=8), 1, by="ana", reason="r", days=0)
    evaluate(desk.programme, desk.at(0, hour=11))
    _paused, _overridden, ended = messages(desk)
    (item,) = ended.items
    assert (item.level, item.headline.code, item.command) == ("failure", "message.override_ended", Command("check"))
    assert "0 days" not in last_body(desk)


def test_a_reminder_knows_that_the_fix_is_in(desk):
    break_batch(desk)
    desk.check(0, customers(0, 400), hour=7)
    evaluate(desk.programme, desk.at(0, 1, 6))
    (reminder,) = messages(desk)[-1].items
    assert (reminder.advice.code, reminder.command.name) == ("advice.resume", "resume")


def test_other_news_does_not_put_off_a_reminder(desk):
    break_batch(desk)
    for day, hour in [(0, 20), (1, 6), (1, 20), (2, 6)]:
        record_failure(desk.programme, desk.at(0, day, hour), "monthly-comparison", f"Failure {day} {hour}.")
    told = [message.at for message in messages(desk) if any(item.key == "incident-1" for item in message.items)]
    assert told == [desk.at(0, day) for day in range(3)]


def test_no_heartbeat_is_spoken_of_where_none_is_set(desk, caplog):
    break_batch(desk)
    assert "CHURNWATCH_NOTIFY_URLS" in caplog.text and "heartbeat" not in caplog.text


@pytest.mark.parametrize(
    ("renamed", "offered"),
    [
        (lambda n, name: f"other{n}x", False),
        (lambda n, name: f"id_{name}", False),
        (lambda n, name: f"id_{name}" if n % 2 else name, True),
    ],
    ids=["other ids", "all in another form", "half in another form"],
)
def test_accepting_the_labels_is_offered_only_if_some_id_matches(desk, renamed, offered):
    (frame,) = weekly([0.6])
    desk.check(0, frame.assign(customer_id=[f"c{n}z" for n in range(len(frame))]))
    desk.events = [(renamed(n, name), day) for n, (name, day) in enumerate(desk.events)]
    findings = desk.evaluate(5, through=sunday(5) - DAY).labels.findings
    (doubt,) = [finding for finding in findings if finding.code == "labels_doubted"]
    assert ("--accept-labels" in say(doubt.message)) == offered


def test_a_long_reason_for_a_pause_stands_whole_above_the_command_that_resumes(desk, monkeypatch):
    reason = "The offer's wording is wrong. " * 100 + "Do NOT resume before legal agrees."
    decisions.pause(desk.programme, desk.at(0), by="bo", reason=reason)
    opening = OnCall(desk, monkeypatch).page("incident-1.html").partition("<main>")[2].partition("<pre>")[0]
    assert reason in text_in(opening) and "Ask bo" in text_in(opening) and 'class="brief"' not in opening
