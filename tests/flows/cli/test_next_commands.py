"""The command that is offered works, in every declared state. A trigger or a reason with no story here fails."""

import inspect
import os
import re
import shutil

import pytest
from evalcore.flows.schedules import FLOWS

from evalcore.reports.pages import names
from evalcore.reports.text.phrases import contact, rules
from evalcore.reports.text.sentences import finding_sentences, say, trigger_sentences
from evalcore.rules.incidents.advice import PINNABLE, step_for_flow, step_for_review
from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.catalogue import TRIGGERS
from evalcore.rules.triggers.declaration import Present
from tests.support.desk import Desk, customers, normal, sunday, weekly
from tests.support.oncall import INTERNAL_NAME, OnCall, commands_in, text_in

PAUSING = [trigger.code for trigger in TRIGGERS if "pause" in trigger.settings]
REASONS = [code for code in contact.PHRASES if code.startswith("gate.")]
ONLY_REVIEWS = {trigger.code: "review" for trigger in TRIGGERS if {"pause", "review"} <= set(trigger.settings)}
OF_THE_MODEL = [trigger.code for trigger in TRIGGERS if trigger.resuming and trigger.resuming.fault == "performance"]
STORIES = {}


def story(*states):
    def declare(function):
        STORIES.update(dict.fromkeys(states, function))
        return function

    return declare


def batch(seed, rows=400, **columns):
    return customers(seed, rows, **columns)


@pytest.fixture
def person(desk, monkeypatch):
    return OnCall(desk, monkeypatch)


@pytest.fixture(scope="module")
def failed_model_folder(tmp_path_factory):
    """v1 did well, and v2 has done worse than chance. So far no rule may pause."""
    folder = tmp_path_factory.mktemp("failed")
    (folder / "desk").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("render_pages", "render_drilldowns"):
            patch.setattr(f"evalcore.jobs.publish.after_commit.{name}", lambda *_: None)
        desk = Desk(folder / "desk").set(
            batches={"model_version": "model"},
            features={"numeric": ["x"]},
            acceptance={"precision": 0.5},
            contact={"holdout_share": 0.5},
            compare={"challengers": ["logistic"], "folds": 1, "resamples": 100},
            triggers=ONLY_REVIEWS,
        )
        person, x = OnCall(desk, patch), batch(0, 2000, x=normal())["x"]
        desk.backfill(weekly([0.6] * 4, model="v1", x=x))
        desk.check(8, *weekly([0.6], 8, model="v1", x=x))
        person.at(8, 1).run("churnwatch approve v2 --by NAME")
        for week, frame in enumerate(weekly([0.02] * 5, 9, model="v2", x=x), 9):
            desk.check(week, frame)
        desk.evaluate(18, accept_labels=True)
        desk.deliver(18, *weekly([0.6], 18, model="v1", x=x))
    shutil.copytree(desk.folder, folder / "saved")
    return desk, dict(desk.values)


@pytest.fixture
def after_failure(failed_model_folder, no_pages, monkeypatch):
    desk, desk.values = failed_model_folder[0], dict(failed_model_folder[1])
    shutil.rmtree(desk.folder)
    shutil.copytree(desk.folder.parent / "saved", desk.folder)
    return OnCall(desk.set(), monkeypatch).at(18)


@story("broken_batch", "gate.incident")
def broken_batch(person):
    desk = person.desk.set(batches={"owner": "data-eng"})
    desk.check(0, batch(0).assign(score=0.5), hour=9)
    advice = say(person.at(0).situation.advice)
    assert "data-eng" in advice and f"scores_{sunday(0)}.csv" in advice and not commands_in(advice)
    person.read()
    desk.deliver(0, batch(0))
    person.at(0, hour=10).follow("check")
    assert person.at(0, hour=11).follow("resume").open
    person.follow("gate")


@story("bad_list")
def bad_list(person):
    desk = person.desk.set(batches={"listed": "listed"}, contact={"threshold": 0})
    desk.check(0, batch(0, listed=True), hour=9)
    desk.deliver(0, batch(0, listed=[True] * 100 + [False] * 300))
    person.at(0).follow("check")
    assert person.at(0, hour=10).follow("resume").open


@story("exclusions")
def exclusions(person):
    desk = person.desk.set(contact={"exclude": {"path": "optouts.csv"}})
    desk.check(0, batch(0), hour=9)
    (desk.folder / "optouts.csv").write_text("customer_id\nc1\n")
    person.at(0).follow("check")
    assert person.at(0, hour=10).follow("resume").open


@story("unapproved_model", "gate.no_permit")
def unapproved_model(person):
    desk = person.desk.set(batches={"model_version": "model"})
    desk.check(0, batch(0, model="v1"))
    desk.check(1, batch(1, model="v 2"), hour=9)
    person.at(1).follow("approve")
    assert person.at(1, hour=10).follow("check").open
    desk.check(2, batch(2, model="v3"))
    desk.check(2, batch(2, model="v 2"), hour=7)
    assert person.at(2).follow("resume").open


@story("manual")
def manual(person):
    person.desk.check(0, batch(0))
    person.at(0).run("churnwatch pause --by bo --reason Legal")
    assert person.follow("resume").open
    person.seen.add(("manual", False))  # it needs no evidence


@story("restored", "gate.sent_before_restore")
def restored(person):
    desk = person.desk
    desk.check(0, batch(0))
    person.at(1).run("churnwatch restored --by NAME")
    (desk.folder / "sent.csv").write_text("customer_id\nc1\nc2\n")
    os.utime(desk.folder / "sent.csv", (person.now.timestamp(),) * 2)
    person.follow("restored")
    person.at(1, hour=10).follow("resume")
    waits_for_the_next_batch(person, 2)


@story(*OF_THE_MODEL)
def failed_model(after_failure, state):
    person = after_failure
    person.desk.set(triggers={state: "pause"})
    person.run("churnwatch evaluate")
    person.follow("rollback")
    person.at(18, hour=10).follow("resume")
    assert person.at(18, hour=11).follow("check").open


@story("economics", "gate.cannot_pay")
def economics(person):
    desk = person.desk
    desk.check(0, batch(0))
    desk.set(economics={"cost": 60})
    person.at(0).follow("status")
    person.run("churnwatch evaluate")
    person.follow("history")
    desk.set(economics={"cost": 10})
    assert person.at(0, hour=10).follow("resume").open


@story("net_loss")
def net_loss(after_failure):
    person = after_failure
    person.desk.set(triggers={"net_loss": "pause"}, economics={"save_rate": 1, "value": 40})
    person.run("churnwatch evaluate")
    person.follow("threshold")
    person.desk.set(economics={"cost": 0.01})
    assert not person.at(18, hour=10).follow("resume").incidents


@story("blind")
def blind(person):
    desk = person.desk
    desk.check(0, *weekly([0.6]))
    for week in (6, 7):
        person.at(week, 2).run("churnwatch evaluate")
    assert re.findall(r"alert +(.*): No trusted labels", person.run("churnwatch history")) == [
        "Needs a look",
        "Still needs a look",
    ]
    person.at(10).run("churnwatch evaluate")
    person.read()
    desk.labels(through=sunday(10) - DAY)
    person.at(10, hour=10).follow("evaluate")
    assert not person.at(10, hour=11).follow("resume").incidents


def waits_for_the_next_batch(person, week, **columns):
    """No check is offered, and contact opens with the batch that the advice names."""
    assert person.follow("status").advice.values["next_batch"] == sunday(week)
    person.desk.deliver(week, batch(week, **columns))
    assert person.at(week).follow("check").open


@story("gate.unchecked")
def unchecked(person):
    person.desk.deliver(0, batch(0))
    assert person.at(0, hour=5).situation.awaiting
    person.read()
    assert not person.at(0, hour=12).situation.awaiting
    assert person.follow("check").open


@story("gate.newer_batch")
def clock_set_back(person):
    person.desk.check(0, batch(0))
    person.desk.check(1, batch(1))
    assert person.at(0, 5).follow("status").advice.code == "advice.clock"


@story("gate.expired")
def longer_period(person):
    desk = person.desk.set(schedule={"every": "day"})
    desk.check(0, batch(0))
    desk.set(schedule={"every": "week"})
    waits_for_the_next_batch(person.at(0, 2), 1)


@story("gate.other_model")
def approved_in_midweek(person):
    person.desk.set(batches={"model_version": "model"}).check(0, batch(0, model="v1"))
    person.at(0, 3).run("churnwatch approve v2 --by NAME")
    person.at(0, 4).run("churnwatch evaluate")
    (closed,) = person.messages
    waits_for_the_next_batch(person.at(0, 3), 1, model="v2")
    _, reopened = person.messages
    assert (closed.level, reopened.level) == ("warning", "success")
    assert closed.notices[0].key == reopened.notices[0].key


@story("gate.terms_changed")
def new_cap(person):
    person.at(0, hour=1).run("churnwatch pause --by bo --reason Budget")
    person.desk.check(0, batch(0))
    person.desk.set(contact={"cap": 50})
    person.at(0).follow("resume")
    assert person.follow("check").open


@story("gate.not_released")
def cap_changed_back(person):
    person.at(0, hour=1).run("churnwatch pause --by bo --reason Budget")
    person.desk.check(0, batch(0))
    person.desk.set(contact={"cap": 50})
    person.at(0).follow("resume")
    person.desk.set(contact={"cap": 200})
    assert person.at(0, hour=10).follow("check").open


@story("gate.schedule_changed")
def longer_schedule(person):
    desk = person.desk
    desk.check(1, batch(0))
    desk.set(schedule={"every": "week", "on": "thursday"})
    assert person.at(1, 1).follow("status").advice.values["next_batch"] == sunday(1) + DAY * 4


@story("gate.not_screened")
def new_exclusions(person):
    person.desk.check(0, batch(0, dnc="no"))
    person.desk.set(contact={"exclude": {"column": "dnc"}})
    assert person.at(0).follow("check").open


@story("gate.override_ended")
def mended_under_an_override(person):
    desk = person.desk
    desk.check(0, batch(0).assign(score=0.5))
    person.at(0, hour=7).run("churnwatch override 1 --by NAME --reason Fine")
    desk.check(0, batch(0), hour=8)
    (opened,) = person.at(0).situation.incidents
    assert opened.advice.code == "advice.resume_later" and say(opened.next_command) in text_in(
        person.page("incident-1.html")
    )
    person.run(say(opened.next_command))
    waits_for_the_next_batch(person, 1)


@pytest.mark.parametrize("state", [*PAUSING, *REASONS])
def test_the_next_command_works(state, request):
    assert state in STORIES, "Write a story that reaches this state, and follows its commands."
    tell = STORIES[state]
    fixture, *more = inspect.signature(tell).parameters
    person = request.getfixturevalue(fixture)
    tell(person, *[state for _ in more])
    assert ({state} if state in REASONS else {(state, False), (state, True)}) <= person.seen


@pytest.mark.parametrize(("features", "command"), [(["x"], "compare"), ([], "threshold")])
def test_with_no_model_to_return_to_an_analysis_is_offered_that_can_run(person, features, command):
    desk = person.desk.set(
        features={"numeric": features}, compare={"challengers": ["logistic"], "folds": 1, "resamples": 100}
    )
    desk.set(acceptance={"precision": 0.5}).backfill(weekly([0.3] * 7, x=batch(0, 2000, x=normal())["x"]))
    person.at(11).run("churnwatch evaluate")
    person.follow(command)


@pytest.mark.parametrize("who", ["person", "after_failure"], ids=["a new programme", "a long history"])
def test_the_command_of_every_review_and_failed_run_works(who, request):
    person = request.getfixturevalue(who)
    if who == "person":
        person.desk.check(0, batch(0))
    present = Present(person.desk.programme.history(), person.now, person.desk.config)
    steps = [step_for_review(trigger.code, present) for trigger in TRIGGERS]
    steps += [step_for_flow(flow, present) for flow in FLOWS]
    for line in sorted({say(step.command) for step in steps}):
        assert person.run(line, exits=(0, 3))


def test_every_command_in_the_runbook_and_in_a_sentence_works(after_failure):
    person = after_failure
    runbook = person.page(names.RUNBOOK)
    entries = re.findall(r"<li id=.*?</div></li>", runbook, re.DOTALL)
    assert len(entries) == len(TRIGGERS) and all("<pre>" in entry for entry in entries)
    assert not INTERNAL_NAME.findall(text_in(runbook))
    lines = {
        text_in(quoted) for quoted in re.findall(r"<(?:pre|code)>churnwatch .*?</(?:pre|code)>", runbook, re.DOTALL)
    }
    for template in (finding_sentences() | trigger_sentences() | contact.PHRASES | rules.PHRASES).values():
        lines.update(line.format(argument="v2", matching=0.3) for line in commands_in(template))
    assert len(lines) > 8
    for line in sorted(lines, key=lambda line: ("--by" in line, line)):  # decisions last, as they change the model
        assert person.run(line, exits=(0, 3))


def test_a_pin_is_offered_for_just_the_findings_that_speak_of_one():
    assert {code for code, says in finding_sentences().items() if re.search(r"\bpin(ning)?\b", says)} == PINNABLE


def pin(person):
    person.read()
    (command,) = commands_in(say(person.situation.advice))
    person.run(command)
    assert person.situation.advice.code == "advice.pinned"


def test_the_offered_pin_accepts_a_new_normal(person):
    desk = person.desk.set(batches={"model_version": "model"})
    desk.check(0, batch(0, 1000, model="my model"))
    desk.check(1, batch(1, model="my model"))
    pin(person.at(1))
    person.follow("check")
    assert person.follow("resume").open


def test_after_changed_ids_are_pinned_the_advice_is_to_wait_for_the_cooldown(person):
    def renamed(week):
        return batch(week).assign(customer_id=lambda frame: frame["customer_id"].str.upper())

    desk = person.desk
    desk.check(0, batch(0))
    desk.check(1, renamed(1))
    pin(person.at(1))
    waiting = person.at(1, hour=8).follow("check")
    assert {opened.advice.code for opened in waiting.incidents} == {"advice.cooldown"}
    assert waiting.advice.values["ends"] == sunday(4)
    person.follow("status")
    desk.deliver(4, renamed(4))
    person.at(4).follow("check")
    person.follow("resume")
    assert person.at(4, hour=10).follow("resume").open


def test_every_surface_offers_a_check_while_the_list_lacks_a_contact_column(person):
    desk = person.desk
    desk.check(0, batch(0))
    desk.set(contact={"columns": ["email"]}).check(0, batch(0, email="a@b.c").assign(score=0.5), hour=7)
    person.at(0).run("churnwatch override 1 --by NAME --reason Fine")
    desk.deliver(0, batch(0, email="a@b.c"))
    assert person.at(0, hour=10).follow("check").open
