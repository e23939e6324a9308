import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from evalcore.errors import SourceError, StoreError
from evalcore.jobs.contact.decisions import pause, resume
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.publish.deliver import send_waiting
from evalcore.jobs.publish.failures import record_failure, record_recovery
from evalcore.jobs.publish.prometheus import prometheus_text
from evalcore.jobs.publish.status import unheard_messages
from evalcore.store.database import Store
from tests.support.receivers import PASSWORD, Mailbox, Webhook

PAUSED = "churnwatch: Contact paused, incident 1: The batch is broken"
FAILED = "churnwatch: Review: A scheduled run failed"


@pytest.fixture
def hook(monkeypatch):
    with Webhook() as hook:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", hook.url)
        yield hook


def break_batch(team):
    team.deliver(fault="blank_column")
    team.check()


def send_now(team):
    send_waiting(team.programme, team.at())


def test_a_webhook_and_a_mail_server_that_were_down_get_the_message_once_they_are_up(team, hook, monkeypatch):
    team.run_weeks(1)
    with Mailbox() as mailbox:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", f"{hook.url} {mailbox.url}")
        break_batch(team)
        mailbox.up()
        team.evaluate()
        assert (hook.titles, [mail["Subject"] for mail in mailbox.received]) == ([], [PAUSED])
        hook.up()
        team.evaluate(hour=9)
        team.evaluate(hour=10)
        assert (hook.titles, len(mailbox.received)) == ([PAUSED], 1)
    for text in (hook.received[0]["message"], mailbox.received[0].get_content()):
        assert all(part in text for part in ("login_days", "Next command: churnwatch check", "incident-1.html"))


def test_a_refusal_does_not_count_and_leaves_no_url_in_a_log_or_the_ledger(team, hook, caplog):
    hook.up().status = 500
    with caplog.at_level(logging.DEBUG):
        break_batch(team)
        hook.status = 200
        send_now(team)
    assert hook.titles == [PAUSED]
    assert "URL 1 of CHURNWATCH_NOTIFY_URLS (JSON) did not take its message" in caplog.text
    seen = caplog.text.encode() + b"".join(path.read_bytes() for path in team.folder.glob("state/ledger.sqlite*"))
    assert not [secret for secret in (PASSWORD, f"127.0.0.1:{hook.port}") if secret.encode() in seen]


def test_a_target_added_later_gets_what_is_open_as_one_message_and_then_each_as_it_comes(team, hook, monkeypatch):
    hook.up()
    for number in range(1, 5):
        pause(team.programme, team.at(hour=number), by="ana", reason=f"reason {number}")
    with Webhook().up() as added:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", f"{hook.url} {added.url}")
        send_now(team)
        resume(team.programme, team.at(), 1, by="ana", cause="a drill", fix="none")
    assert len(hook.received) == 5
    assert added.titles == [f"{hook.titles[0]} (and 3 more)", "churnwatch: Incident 1 is closed"]
    assert all(f"reason {number}" in added.received[0]["message"] for number in range(1, 5))


def test_runs_that_send_at_once_send_one_message(team, hook):
    break_batch(team)
    hook.up()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send_now, [team] * 4))
    assert hook.titles == [PAUSED]


def test_a_pause_is_told_once_and_then_once_a_day(team, hook):
    team.run_weeks(1)
    hook.up()
    break_batch(team)
    for day, hour in [(0, 7), (0, 20), (1, 7), (1, 8), (2, 7)]:
        team.evaluate(day, hour)
    assert hook.titles == [PAUSED, *[PAUSED.replace("Contact paused", "Still paused")] * 2]


def test_a_backfill_of_a_terrible_year_sends_nothing_and_opens_nothing(team, hook, monkeypatch):
    first, faults = team.sunday, ["reversed_scores"] * 6 + ["blank_column", "duplicate_rows"]
    for week in range(52):
        team.deliver(fault=faults[week % 8] if week > 3 else None)
        team.pass_week()
    with Mailbox().up() as mailbox:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", f"{hook.up().url} {mailbox.url}")
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", hook.heartbeat_url)
        result = backfill(team.programme, team.at(-1), first, team.sunday)
    assert len(result.checked) == 52
    assert len(result.broken) >= 12
    assert (hook.received, hook.pings, mailbox.received, team.messages()) == ([], [], [], [])
    assert (team.history().open_incidents, team.history().permits) == ([], ())


def test_a_failure_pages_once_however_often_it_repeats_and_its_recovery_once(team, hook):
    hook.up()
    for hour in (5, 6):
        record_failure(team.programme, team.at(hour=hour), "daily-evaluation", "The feed is gone.")
    assert team.alerts()["run_failed"] == "firing"
    for hour in (7, 8):
        record_recovery(team.programme, team.at(hour=hour), "daily-evaluation")
    assert hook.titles == [FAILED, FAILED.replace("Review", "Cleared")]
    assert "The daily-evaluation run failed: The feed is gone." in hook.received[0]["message"]
    assert team.alerts()["run_failed"] == "ok"


def test_a_second_flows_failure_is_not_hidden_by_the_first(team, hook):
    hook.up()
    record_failure(team.programme, team.at(), "monthly-comparison", "No memory.")
    record_failure(team.programme, team.at(), "sunday-check", "No batch.")
    record_recovery(team.programme, team.at(), "sunday-check")
    assert hook.titles == [FAILED, FAILED, FAILED.replace("Review", "Cleared")]
    assert "sunday-check run failed: No batch." in hook.received[1]["message"]
    assert team.alerts()["run_failed"] == "firing"


def test_a_failure_is_sent_directly_when_the_ledger_is_down(team, hook, monkeypatch):
    def down(_store):
        raise StoreError("The ledger cannot be used.")

    hook.up()
    monkeypatch.setattr(Store, "write", down)
    record_failure(team.programme, team.at(), "sunday-check", "The ledger cannot be used.")
    assert [(post["title"], post["type"]) for post in hook.received] == [
        ("churnwatch: The sunday-check run failed", "failure")
    ]


def samples(team):
    families = text_string_to_metric_families(
        prometheus_text(team.history(), team.status(), unheard_messages(team.programme), name="retail")
    )
    every = [sample for family in families for sample in family.samples]
    assert {sample.labels.pop("programme") for sample in every} == {"retail"}
    return {(sample.name, *sample.labels.values()): sample.value for sample in every}


def test_the_gauges_of_a_paused_programme_are_printed_with_exit_code_0(team):
    pause(team.programme, team.at(), by="ana", reason="a drill")
    printed = team.command("status", "--prometheus")
    assert printed.returncode == 0
    assert f'churnwatch_contact_open{{programme="{team.config.programme_name}"}} 0.0' in printed.stdout


def test_metrics_of_an_empty_store_say_closed_and_invent_no_figure(team):
    gauges = samples(team)
    assert gauges["churnwatch_contact_open",] == 0
    assert {name for name, *_ in gauges} == {
        f"churnwatch_{name}"
        for name in ("status_timestamp_seconds", "contact_open", "open_incidents", "undelivered_messages", "alert")
    }


def test_metrics_follow_the_programme(team):
    team.run_weeks(1)
    rows = len(team.deliver())
    team.check()
    record_failure(team.programme, team.at(), "daily-evaluation", "The feed is gone.")
    gauges = samples(team)
    assert gauges["churnwatch_contact_open",] == 1
    assert gauges["churnwatch_last_check_timestamp_seconds",] == team.at().timestamp()
    assert (gauges["churnwatch_batch_rows",], gauges["churnwatch_label_lag_days",]) == (rows, 1)
    assert gauges["churnwatch_run_failed", "daily-evaluation"] == 1
    assert [gauges["churnwatch_alert", "run_failed", state] for state in ("ok", "firing")] == [0, 1]


def test_a_pause_that_has_reached_nobody_stops_the_heartbeat_and_is_counted(team, hook, monkeypatch):
    team.run_weeks(1)
    with Webhook().up() as watcher:
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", watcher.heartbeat_url)
        break_batch(team)
        team.evaluate()
        assert (watcher.pings, samples(team)["churnwatch_undelivered_messages",]) == ([], 1)
        hook.up()
        team.evaluate(hour=8)
        assert (len(watcher.pings), samples(team)["churnwatch_undelivered_messages",]) == (1, 0)


def test_an_evaluation_that_cannot_read_its_labels_still_sends_what_waits(team, hook):
    team.run_weeks(1)
    break_batch(team)
    (team.folder / "data/complete_through.txt").unlink()
    hook.up()
    with pytest.raises(SourceError, match="complete_through"):
        team.evaluate()
    assert hook.titles == [PAUSED]
