import html
import logging
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from evalcore import notify
from evalcore.config.schema import Notify
from evalcore.reports.text.backlog import as_one
from evalcore.rules.records.messages import Notice, WordedMessage
from tests.support.receivers import PASSWORD, Mailbox, Webhook
from tests.support.services import CHECK_ID, REVOKED, standing_in

NOW = datetime(2026, 3, 1, 6, tzinfo=UTC)
MARKUP = "<b>套餐</b> & *stars* :fire: \\n {{ 1 + 1 }}"


@pytest.fixture
def aimed_at(monkeypatch):
    def targets(*urls):
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", " \n".join(urls))
        return notify.targets(Notify())

    return targets


def message(body="body", title="title", level="warning", day=0):
    return WordedMessage(at=NOW + timedelta(days=day), title=title, body=body, level=level)


def test_without_urls_apprise_is_not_even_imported():
    code = (
        "import sys; from evalcore import notify; from evalcore.config.schema import Notify; notify.ping(Notify());"
        "print(notify.targets(Notify()), {'apprise', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] set()\n"


def test_users_text_arrives_as_text_by_webhook_and_by_mail(aimed_at):
    with Webhook().up() as hook, Mailbox().up() as mailbox:
        targets = aimed_at(hook.url, mailbox.url, f"{mailbox.url}&format=html")
        assert notify.send([(target, message(MARKUP, "暂停", "failure")) for target in targets]) == [True] * 3
    assert [(post["title"], post["message"], post["type"]) for post in hook.received] == [("暂停", MARKUP, "failure")]
    plain, rich = sorted(mailbox.received, key=lambda mail: mail.is_multipart())
    assert (plain["Subject"], plain.get_content_type(), plain.get_content().strip()) == ("暂停", "text/plain", MARKUP)
    assert "&lt;b&gt;套餐&lt;/b&gt;" in rich.get_body("html").get_content()


def test_an_unusable_url_is_named_by_position_and_a_repeated_one_counts_once(aimed_at, caplog):
    with Webhook() as hook, caplog.at_level(logging.DEBUG):
        targets = aimed_at(hook.url, f"pigeon://me:{PASSWORD}@127.0.0.1:{hook.port}", hook.url)
    assert [target.label for target in targets] == ["URL 1 of CHURNWATCH_NOTIFY_URLS (JSON)"]
    assert "URL 2 of CHURNWATCH_NOTIFY_URLS is not one that Apprise can use" in caplog.text
    assert PASSWORD not in caplog.text + repr(targets)


def test_a_target_that_hangs_holds_up_no_other_and_is_given_up(aimed_at, monkeypatch):
    monkeypatch.setattr(notify, "PATIENCE_SECONDS", 3)
    with Webhook().up() as hung, Webhook().up() as sound:
        hung.answering.clear()
        targets = aimed_at(f"{hung.url}?rto=600", sound.url)
        assert notify.send([(target, message()) for target in targets]) == [False, True]


def test_a_body_over_the_services_limit_is_cut_and_not_refused(aimed_at):
    with Webhook().up() as hook:
        (target,) = aimed_at(hook.url)
        notify.send([(target, message("x" * (target.room + 100)))])
    assert [len(post["message"]) for post in hook.received] == [target.room]


def test_the_heartbeat_is_one_get(monkeypatch):
    with Webhook().up() as hook:
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", hook.heartbeat_url)
        notify.ping(Notify())
    assert hook.pings == [f"/ping/{PASSWORD}"]


@pytest.mark.parametrize("fault", ["down", "refusing", "not a URL"])
def test_a_failed_heartbeat_is_reported_and_its_url_is_not_logged(fault, monkeypatch, caplog):
    with Webhook() as hook, caplog.at_level(logging.DEBUG):
        if fault == "refusing":
            hook.up().status = 503
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", PASSWORD if fault == "not a URL" else hook.heartbeat_url)
        assert not notify.ping(Notify())
    assert PASSWORD not in caplog.text


def test_one_prompt_message_is_sent_as_it_is_and_a_late_one_says_so():
    assert as_one([message()], NOW, 1000) == message()
    assert as_one([message()], NOW + timedelta(days=2), 1000).body == "Delayed since 2026-03-01 06:00 UTC.\nbody"


def test_a_backlog_is_one_message_with_the_newest_first_and_repeats_counted():
    waiting = [
        message("why", "Paused", "failure"),
        *(message("still", "Reminder", "failure", day) for day in (1, 2, 3)),
        message("fixed", "Closed", "success", 4),
    ]
    one = as_one(waiting, NOW, 1000)
    assert (one.title, one.level) == ("Closed (and 4 earlier)", "failure")
    assert one.body.split("\n\n") == [
        "5 messages were waiting. The newest is first.",
        "[2026-03-05 06:00 UTC] Closed\nfixed",
        "[2026-03-04 06:00 UTC] Reminder (3 times since 2026-03-02 06:00 UTC)\nstill",
        "[2026-03-01 06:00 UTC] Paused\nwhy",
    ]


@pytest.mark.parametrize(("room", "titles"), [(2500, 30), (600, 8)])
def test_a_backlog_too_long_for_the_service_keeps_the_newest_whole_and_accounts_for_the_rest(room, titles):
    waiting = [message(f"{day:03}" * 70, f"news {day:02}", day=day) for day in range(30)]
    body = as_one(waiting, NOW, room).body
    assert len(body) <= room
    assert waiting[-1].body in body
    assert body.count("] news") == titles
    assert ("And 22 older." in body) == (titles < 30)
    assert body.endswith("`churnwatch history`.")


@pytest.fixture
def services():
    with standing_in() as services:
        yield services


def test_a_redirect_is_not_followed_and_does_not_count(services, aimed_at):
    (target,) = aimed_at(services.url("moved"))
    assert (notify.send([(target, message())]), services.logins) == ([False], 0)


@pytest.mark.parametrize("service", ["slack", "discord", "feishu", "pagerduty"])
def test_a_service_takes_a_very_long_message_and_a_refused_token_does_not_count(service, services, aimed_at):
    text = "暂停 @all " * 9000
    long = replace(message(text), notices=(Notice("key", "failure", text),))
    targets = aimed_at(services.url(service), services.url(service, REVOKED))
    assert notify.send([(target, long) for target in targets]) == [True, False]
    (shown,) = services.texts.get(service) or [alert["summary"] for alert in services.alerts]
    assert "暂停" in shown


@pytest.mark.parametrize("service", ["slack", "discord", "feishu", "mattermost", "rocketchat"])
def test_users_text_mentions_nobody_in_a_chat(service, services, aimed_at):
    mentions = ["@everyone", "@here", "@all", "@channel", "<@&123>", "<!channel>", '<at user_id="all">']
    text = f"{' '.join(mentions)} v2@everyone ana@example.com"
    (target,) = aimed_at(services.url(service))
    assert notify.send([(target, message(text, "Model '@everyone'"))]) == [True]
    shown = services.texts[service][0].replace("\\", "")
    assert [mention for mention in mentions if mention in shown] == []
    assert "ana@example.com" in shown
    assert text in html.unescape(shown).replace("\u200b", "")


def test_a_plain_webhook_gets_a_mention_unchanged(aimed_at):
    with Webhook().up() as hook:
        notify.send([(aimed_at(hook.url)[0], message("@everyone"))])
    assert hook.received[0]["message"] == "@everyone"


def test_only_a_ping_that_healthchecks_counted_is_accepted(services, monkeypatch):
    accepted = []
    for url in (*map(services.heartbeat_url, (CHECK_ID, "mistyped", "busy")), f"{services.address}/moved"):
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", url)
        accepted.append(notify.ping(Notify()))
    assert (accepted, services.pings) == ([True, False, False, False], 1)
