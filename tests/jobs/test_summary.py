"""The three answers, and the summary that gives them to a manager."""

import json

import pytest
from evalcore.flows.cli.summary import summary as summary_command

from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.status import unheard_messages
from evalcore.jobs.publish.summary import summary
from evalcore.reports.text.sentences import say
from evalcore.rules.schedule import DAY
from tests.jobs.test_effect import contact
from tests.reports.pages import text_of
from tests.support.desk import customers, sunday, weekly
from tests.support.receivers import Webhook
from tests.support.services import standing_in


def answers(desk, week, day=0):
    return summary(desk.programme, desk.at(week, day, 12)).answers


def told(answer):
    return {detail.code: detail.values for detail in answer.details}


@pytest.fixture
def manager(monkeypatch):
    with Webhook().up() as webhook:
        monkeypatch.setenv("CHURNWATCH_SUMMARY_URLS", webhook.url)
        yield webhook


def test_the_summary_is_ten_lines_of_the_indexs_own_answers(desk):
    desk.check(0, customers(0))
    gone = desk.gate(0).customers[:3]
    desk.events += [(customer, str(sunday(0))) for customer in gone]
    desk.labels(through=sunday(0))
    evaluate(desk.programme, desk.at(0, 1, 5))
    result = summary(desk.programme, desk.at(0, 1, 12))
    contact, model, money = result.answers.contact, result.answers.model, result.answers.money
    assert (contact.state, model.state, money.state) == ("open", "unknown", "unknown")
    assert told(contact)["answer.withdrawn"] == {"customers": 3}
    assert told(contact)["answer.handed_out"]["customers"] == len(desk.gate(0, 1).customers)
    render_pages(desk.programme, desk.at(0, 1, 12))
    index = text_of(desk, "index.html")
    for answer in (contact, model, money):
        for sentence in map(say, (answer.headline, *answer.details)):
            assert sentence in index and sentence in " ".join(result.lines)

    decisions.pause(desk.programme, desk.at(0, 2), by="ana", reason="Two\nlines")
    paused = summary(desk.programme, desk.at(0, 2, 12))
    assert paused.answers.contact.state == "paused"
    assert len(result.lines) == len("\n".join(paused.lines).splitlines()) == 10


@pytest.mark.parametrize(("precision", "state"), [(0.6, "fine"), (0.19, "needs a look"), (0.08, "failing")])
def test_the_model_is_answered_for_by_the_pooled_precision(desk, precision, state):
    desk.backfill(list(weekly([precision] * 5)))
    model = answers(desk, 9).model
    assert model.state == state
    assert told(model)["answer.precision"]["figure"].values["value"] == pytest.approx(precision)


def test_a_gain_comes_from_the_stored_effect_with_its_date_and_lapses_with_its_costs(desk):
    contact(desk, 4, saved=0.8)
    desk.evaluate(7)
    assert answers(desk, 7).money.headline.code == "answer.pays_uncounted"
    stored = effect(desk.programme, desk.at(7)).result
    desk.evaluate(8)
    now = answers(desk, 8)
    assert (now.money.state, now.money.headline.values) == ("fine", {"days": 30})
    assert told(now.money)["answer.nets"]["value"] == stored.horizons[0].net_gain.value
    assert told(now.money)["answer.as_of"]["day"] == sunday(7)
    assert told(now.money)["answer.matured_since"] == {"lists": 1}
    untouched = told(now.model)["answer.untouched"]
    assert untouched["listed"] == 800 and untouched["rows"] == sum(c.holdouts for c in desk.programme.history().checks)

    desk.set(economics={"cost": 20})
    assert answers(desk, 8).money.state == "unknown"
    desk.set(economics={"cost": 60})
    assert answers(desk, 8).money.state == "failing"


def test_a_summary_reaches_chat_and_never_a_pager(desk, monkeypatch):
    desk.check(0, customers(0))
    with standing_in() as services:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", f"{services.url('pagerduty')} {services.url('slack')}")
        assert summary(desk.programme, desk.at(0, 1), send=True).sent_to == 1
        evaluate(desk.programme, desk.at(0, 2))
        monkeypatch.setenv("CHURNWATCH_SUMMARY_URLS", services.url("pagerduty"))
        with pytest.raises(UsageError, match="CHURNWATCH_SUMMARY_URLS"):
            summary(desk.programme, desk.at(0, 3), send=True)
    assert ["Is the programme paying?" in text for text in services.texts["slack"]] == [True]
    assert services.events == []


def test_a_summary_neither_counts_as_a_pause_being_heard_nor_puts_off_its_reminder(database, desk, manager):
    desk.check(0, customers(0).assign(score=None))
    summary(desk.programme, desk.at(0, 1, 4), send=True)
    assert [post["type"] for post in manager.received] == ["info"]
    assert unheard_messages(desk.programme) == 1
    evaluate(desk.programme, desk.at(0, 1, 6))
    assert unheard_messages(desk.programme) == 2


def test_a_refused_summary_stays_queued_and_the_next_run_sends_it_once(desk, manager):
    desk.check(0, customers(0))
    manager.status = 500
    with pytest.raises(ChurnwatchError, match="stays queued"):
        summary(desk.programme, desk.at(0, 1), send=True)
    manager.status = 200
    for day in (2, 3):
        evaluate(desk.programme, desk.at(0, day))
    assert len(manager.received) == 1 and str(sunday(0) + DAY) in manager.titles[0]


def test_the_weekly_summary_is_sent_only_if_asked_for_and_waits_for_the_days_check(desk, manager):
    desk.check(0, customers(0))
    desk.set(notify={"summary_on": "sunday"}).evaluate(1)
    assert manager.received == []
    desk.check(1, customers(1))
    evaluate(desk.programme, desk.at(1, 3))
    assert ["Contact is open" in post["message"] for post in manager.received] == [True]
    evaluate(desk.programme, desk.at(2, 1))  # the batch never came
    assert ["Contact is closed" in post["message"] for post in manager.received] == [False, True]


def test_the_json_has_each_answers_state(desk, capsys):
    summary_command(send=False, config=desk.config.file, as_json=True)
    document = json.loads(capsys.readouterr().out)
    assert [document[name]["state"] for name in ("contact", "model", "money")] == ["closed", "unknown", "unknown"]
    assert len(document["lines"]) == 10
