"""Every pause reaches a person, or the heartbeat stops: the jobs against stand-ins for the hosted services."""

import shutil

import pytest

from evalcore.jobs.commit import conclude
from evalcore.jobs.contact.decisions import override, pause, resume
from evalcore.jobs.publish.deliver import send_waiting
from evalcore.jobs.publish.failures import record_failure, record_recovery
from evalcore.reports.text.messages import Composer
from evalcore.reports.text.phrases import PHRASES
from evalcore.rules.records.facts import Command, fact, verbatim
from evalcore.rules.records.journal import AlertChange
from evalcore.rules.records.messages import Item, Message
from evalcore.rules.schedule import DAY
from tests.support.desk import customers, sunday, weekly
from tests.support.services import REVOKED, standing_in
from tests.support.team import Team


@pytest.fixture
def services(monkeypatch):
    with standing_in() as services:
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", services.heartbeat_url())
        yield services


@pytest.fixture
def aim(services, monkeypatch):
    def at(service, suffix="", **options):
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", services.url(service, **options) + suffix)

    return at


def break_batch(team):
    team.deliver(fault="blank_column")
    team.check()


def mend_batch(team, day=0, hour=9):
    team.deliver()
    team.check(day, hour)
    resume(team.programme, team.at(day, hour + 1), 1, by="ana", cause="a bad join", fix="sent again")


def send_now(team, hour=20):
    send_waiting(team.programme, team.at(hour=hour))


def critical(services):
    return [alert["open"] for alert in services.alerts if alert["severity"] == "critical"]


def test_an_incident_is_one_pagerduty_alert_through_reminders_and_an_override_and_is_resolved_with_it(
    team, services, aim
):
    team.run_weeks(1)
    aim("pagerduty")
    break_batch(team)
    team.evaluate(1)
    override(team.programme, team.at(1, 9), 1, by="ana", reason="a known gap", days=1)
    team.evaluate(3)
    (alert,) = services.open_alerts
    assert (alert["severity"], len(services.events)) == ("critical", 4)
    assert "Next command: churnwatch check" in alert["summary"]
    mend_batch(team, day=3)
    assert critical(services) == [False]
    assert [event["event_action"] for event in services.events if event["dedup_key"] == alert["key"]][-1] == "resolve"


def test_programmes_that_share_a_pagerduty_service_resolve_only_their_own_alerts(tmp_path, no_pages, services, aim):
    aim("pagerduty")
    teams = [Team(tmp_path / folder, store=False) for folder in ("a", "b", "c")]
    teams[2].path = teams[2].path.rename(teams[2].folder / "retail-de.toml")
    for hour, team in enumerate(teams):
        team.create()
        pause(team.programme, team.at(hour=hour), by="ana", reason="a drill")
    resume(teams[0].programme, teams[0].at(), 1, by="ana", cause="a drill", fix="none")
    assert critical(services) == [False, True, True]
    assert services.alerts[2]["key"].startswith("churnwatch/retail-de/incident-1/")
    assert services.alerts[2]["summary"].startswith("churnwatch: [retail-de] Contact paused")


def test_each_failing_flow_has_one_alert_until_it_works_again(team, services, aim):
    aim("pagerduty")
    record_failure(team.programme, team.at(), "sunday-check", "No batch.")
    record_failure(team.programme, team.at(), "sunday-check", "No memory.")
    record_failure(team.programme, team.at(), "monthly-comparison", "No memory.")
    record_recovery(team.programme, team.at(), "sunday-check")
    assert [(alert["severity"], alert["open"]) for alert in services.alerts] == [("warning", False), ("warning", True)]


def test_a_review_that_is_told_again_stays_one_alert_until_it_clears(team, services, aim):
    team.run_weeks(1)
    aim("pagerduty")
    team.evaluate(1)  # Sunday has passed with no check
    again = AlertChange(team.at(2), "missed_sunday", True, fact("missed", batch_date=team.sunday))
    with team.programme as programme, programme.store.write() as ledger:
        conclude(programme, ledger, team.at(2), again)
    team.evaluate(2)
    (alert,) = services.alerts
    assert (alert["severity"], alert["open"], len(services.events)) == ("warning", True, 2)
    team.deliver()
    team.check(3)
    assert not alert["open"]


def test_a_lost_store_is_one_alert_however_often_it_pages_and_is_resolved_once_the_flow_works(team, services, aim):
    aim("pagerduty")
    shutil.move(team.folder / "state", team.folder / "unmounted")
    for hour in (6, 7):
        record_failure(team.programme, team.at(hour=hour), "sunday-check", "There is no store.")
    assert (critical(services), (team.folder / "state").exists()) == ([True], False)
    shutil.move(team.folder / "unmounted", team.folder / "state")
    record_recovery(team.programme, team.at(hour=8), "sunday-check")
    assert critical(services) == [False]


def test_a_backlog_that_pagerduty_takes_in_part_ends_with_just_the_open_alerts(team, services, aim):
    aim("pagerduty")
    pause(team.programme, team.at(hour=1), by="ana", reason="first")
    services.pagerduty_takes = 0
    for hour in (2, 3):
        pause(team.programme, team.at(hour=hour), by="ana", reason=f"at {hour}")
    for number in (1, 2):
        resume(team.programme, team.at(hour=4), number, by="ana", cause="a drill", fix="none")
    for services.pagerduty_takes in (1, 10):
        send_now(team)
    assert [(alert["key"].split("/")[2], alert["open"]) for alert in services.alerts] == [
        ("incident-1", False),
        ("incident-3", True),
    ]


@pytest.mark.parametrize("service", ["pagerduty", "slack"])
def test_a_new_target_gets_only_what_is_open(service, team, services, aim):
    for hour, reason in enumerate(["long over", "still on"]):
        pause(team.programme, team.at(hour=hour), by="ana", reason=reason)
    resume(team.programme, team.at(), 1, by="ana", cause="a drill", fix="none")
    aim(service)
    send_now(team)
    send_now(team)
    (text,) = services.texts["slack"] or [event["payload"]["summary"] for event in services.events]
    assert ("still on" in text, "long over" in text, "is closed" in text) == (True, False, False)


def test_a_new_target_gets_nothing_when_nothing_is_open(team, services, aim):
    pause(team.programme, team.at(hour=1), by="ana", reason="long over")
    resume(team.programme, team.at(), 1, by="ana", cause="a drill", fix="none")
    for service in ("pagerduty", "slack"):
        aim(service)
        send_now(team)
    assert (services.events, services.texts["slack"]) == ([], [])


def test_an_alert_is_resolved_through_a_url_that_was_edited_meanwhile(team, services, aim):
    aim("pagerduty")
    pause(team.programme, team.at(hour=1), by="ana", reason="a drill")
    aim("pagerduty", "?group=retention")
    resume(team.programme, team.at(), 1, by="ana", cause="a drill", fix="none")
    assert critical(services) == [False]


def test_a_pause_queued_as_verbatim_text_stops_the_heartbeat_and_is_its_incidents_alert(
    team, services, aim, monkeypatch
):
    aim("pagerduty")
    record_failure(team.programme, team.at(hour=1), "monthly-comparison", "No memory.")
    services.pagerduty_takes = 0
    item = Item(
        key="incident-1",
        level="failure",
        headline=verbatim("Contact paused"),
        happened=verbatim("A {column} is empty."),
        advice=verbatim("Mend it."),
        page="incident-1.html",
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            Composer, "message", lambda *_, **__: Message(at=team.at(), contact_open=False, owner="a", items=(item,))
        )
        break_batch(team)
    assert services.pings == 0
    services.pagerduty_takes = 10
    team.check(hour=7)
    assert (critical(services), services.pings) == ([True], 1)
    assert "What happened: A {column} is empty.\nWhat to do: Mend it." in services.alerts[-1]["summary"]
    mend_batch(team)
    assert critical(services) == [False]


def test_the_outbox_keeps_codes_and_values_and_is_worded_when_it_is_sent(team, services, aim, monkeypatch):
    aim("slack")
    record_failure(team.programme, team.at(hour=1), "monthly-comparison", "No memory.")
    aim("slack", token=REVOKED)
    break_batch(team)
    with team.programme as programme, programme.store.read() as ledger:
        message = ledger.last_message()
    item = message.items[0]
    assert (message.contact_open, item.key, item.rule) == (False, "incident-1", "broken_batch")
    assert (item.headline, item.command) == (fact("message.paused", incident=1), Command("check"))
    monkeypatch.setitem(PHRASES, "message.paused", "Stopped by incident {incident}")
    aim("slack")
    send_now(team)
    assert "Stopped by incident 1: The batch is broken" in services.texts["slack"][-1]


def test_blindness_is_one_warning_through_its_reminders_and_then_its_incident_takes_over(desk, services, aim):
    desk.backfill(weekly([0.5]))
    desk.check(5, customers(0))
    aim("pagerduty")
    for week in range(6, 20):
        desk.evaluate(week, through=sunday(5) - DAY)
        if desk.status(week).incidents:
            break
    about_blindness = [
        (event["dedup_key"].split("/")[2], event["event_action"])
        for event in services.events
        if event["dedup_key"].split("/")[2] in ("review-blind", "incident-1")
    ]
    *warnings, paused, resolved = about_blindness
    assert [opened.incident.rule for opened in desk.status(week).incidents] == ["blind"]
    assert len(warnings) >= 2
    assert set(warnings) == {("review-blind", "trigger")}
    assert (paused, resolved) == (("incident-1", "trigger"), ("review-blind", "resolve"))
    (review,) = [alert for alert in services.alerts if "/review-blind/" in alert["key"]]
    assert (review["severity"], review["open"], critical(services)) == ("warning", False, [True])


@pytest.mark.parametrize("service", [None, "slack", "discord", "feishu", "pagerduty", "moved"])
def test_the_heartbeat_is_withheld_until_a_pause_has_reached_somebody(service, team, services, aim):
    if service:
        aim(service, token=REVOKED)
    break_batch(team)
    assert services.pings == 0
    aim("slack")
    team.check(hour=7)
    assert (len(services.texts["slack"]), services.pings) == (1, 1)


def test_a_pause_that_a_person_made_or_has_resumed_does_not_stop_the_heartbeat(team, services):
    break_batch(team)
    mend_batch(team)
    assert services.pings == 0
    pause(team.programme, team.at(hour=11), by="ana", reason="a holiday")
    team.check(day=2)
    assert services.pings == 1


def test_an_override_that_runs_out_is_told_at_once_or_stops_the_heartbeat(team, services, aim):
    break_batch(team)
    override(team.programme, team.at(hour=7), 1, by="ana", reason="a known gap", days=0.25)
    team.check(hour=8)
    assert services.pings == 1
    team.check(hour=14)
    team.check(hour=15)
    assert services.pings == 1
    assert [message.level for message in team.messages()] == ["failure", "warning", "failure"]


def test_an_override_that_was_ended_no_longer_excuses_a_pause_that_reached_nobody(team, services):
    break_batch(team)
    override(team.programme, team.at(hour=7), 1, by="ana", reason="a known gap", days=2)
    override(team.programme, team.at(hour=8), 1, by="ana", reason="it was not known", days=0)
    team.check(hour=9)
    assert services.pings == 0


def test_a_heartbeat_that_is_not_accepted_warns_and_asks_once_for_a_review(team, services, aim, monkeypatch, caplog):
    aim("slack")
    team.deliver()
    monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", services.heartbeat_url("mistyped"))
    assert [team.check(hour=hour).open for hour in (6, 7)] == [True, True]
    assert "The heartbeat failed" in caplog.text
    assert (team.alerts()["run_failed"], [message.level for message in team.messages()]) == ("firing", ["warning"])
    assert "CHURNWATCH_HEARTBEAT_URL" in services.texts["slack"][0]
    monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", services.heartbeat_url())
    team.check(hour=8)
    assert (team.alerts()["run_failed"], len(services.texts["slack"])) == ("ok", 2)
