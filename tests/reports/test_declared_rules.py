"""Every declared trigger and finding gets its pages and its message. The catalogues drive these tests."""

import shutil
from dataclasses import replace

import pytest

from evalcore.jobs.commit import conclude
from evalcore.jobs.publish.report import render_pages
from evalcore.reports.pages.rendering import guide
from evalcore.reports.text.sentences import finding_kinds, say
from evalcore.rules.incidents.decide import new_incident
from evalcore.rules.records.facts import Fact, verbatim
from evalcore.rules.records.journal import Alert, Approval, Reading, RunFailure
from evalcore.rules.triggers.catalogue import BY_CODE, TRIGGERS
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.operational import RUN_FAILED
from evalcore.stats.estimate import Estimate
from tests.reports.pages import Page, assert_sound, folder_of, text_of, with_history
from tests.reports.sentences import sample_values
from tests.support.outbox import worded_outbox
from tests.support.team import Team

PAUSING_KINDS = [kind for kind in finding_kinds() if kind.action == "pause"]
SETTINGS = [(trigger, setting) for trigger in TRIGGERS for setting in trigger.settings if setting != "off"]
CHART_TITLES = {"rows": "Rows in the batch", "blanks": "Blanks in", "continuity": "Scores against the batch before"}


@pytest.fixture(scope="module")
def backfilled(tmp_path_factory):
    """Six past weeks with their pages. Two have matured."""
    team = Team(tmp_path_factory.mktemp("backfilled") / "team")
    with_history(team)
    shutil.copytree(team.folder / "state", team.folder.parent / "saved")
    return team


@pytest.fixture
def team(backfilled):
    shutil.rmtree(backfilled.folder / "state")
    shutil.copytree(backfilled.folder.parent / "saved", backfilled.folder / "state")
    return backfilled


def plain(words):
    """Words as a page's text has them."""
    return " ".join(say(words).replace("`", "").split())


def findings_of(kind):
    """A finding for each of the kind's sentences."""
    variants = {None: kind.says, **kind.variants}
    return tuple(kind.found(name, **sample_values(says) | {"column": "login_days"}) for name, says in variants.items())


def commit(team, *, findings=(), entries=()):
    """Commits this week's check with `findings`, and the journal's `entries`, and renders the pages."""
    with team.programme as programme:
        now = team.at()
        with programme.store.write() as ledger:
            if findings:
                last = ledger.checks().checks[-1]
                check = replace(last, batch_date=team.sunday, at=now, live=True, findings=findings)
                if BY_CODE[findings[0].rule].resuming.fault == "version":
                    check = replace(check, version="v2")
                    ledger.note(Approval(now, "approve", last.version, "ana", 0.25, 0.25))
                ledger.add_check(check, ledger.profiles([last.id])[last.id], ledger.listings([last.id])[last.id], [])
            conclude(programme, ledger, now, *entries)
        render_pages(programme, now)
    assert_sound(folder_of(team))


def fire(trigger, setting, team, monkeypatch):
    """Makes the trigger fire with each of its sentences. Returns what it says."""
    said = [Fact(code, sample_values(template)) for code, template in trigger.sentences.items()]
    assert all(say(sentence) for sentence in said)
    message = said[0] if said else verbatim("It has fired.")
    readings = ()
    if trigger.measure:
        days = list(team.history().batches)[:2]
        estimate = Estimate(0.1, 0.05, 0.15, numerator=10, denominator=100)
        readings = tuple(Reading(day, "breach", message, estimate, 0.2) for day in days)
    firing, judged = Alert(trigger.code, "firing", setting, message, readings), Present.alert
    monkeypatch.setattr(Present, "alert", lambda self, asked: firing if asked is trigger else judged(self, asked))
    commit(team)
    return message


def assert_incident_is_told(team, trigger):
    (incident,) = team.history().open_incidents
    (opened,) = team.status().incidents
    page, index, message = (
        text_of(team, "incident-1.html"),
        text_of(team, "index.html"),
        worded_outbox(team.programme)[-1],
    )
    assert incident.rule == trigger.code
    assert all(trigger.title in told for told in (page, index, message.title))
    for told in (page, index, plain(message.body)):
        assert plain(incident.summary) in told
        assert say(opened.next_command) in told
    assert plain(trigger.resuming.needs) in page
    assert ("by hand:" in page) == (trigger.resuming.fault == "manual")
    return page


@pytest.mark.parametrize(("trigger", "setting"), SETTINGS, ids=lambda value: getattr(value, "code", value))
def test_every_trigger_has_its_pages_and_its_message(team, monkeypatch, trigger, setting):
    kinds = [kind for kind in PAUSING_KINDS if findings_of(kind)[0].rule == trigger.code]
    if trigger is RUN_FAILED:  # its message comes from the failure of a flow, and not from its state
        failure = RunFailure(team.at(), "evaluate", "The disk is full.")
        said = failure.account
        commit(team, entries=[failure])
    elif trigger.judge:
        said = fire(trigger, setting, team, monkeypatch)
    elif kinds:
        commit(team, findings=findings_of(kinds[0]))
    else:
        incident = new_incident(team.history(), trigger.code, verbatim("A person's reason."), team.at(), team.config)
        commit(team, entries=[replace(incident, by="ana")])

    if setting == "pause":
        page = assert_incident_is_told(team, trigger)
        assert not trigger.measure or f"the trigger: {trigger.measure}".lower() in page.lower()
    else:
        needs_a_look = text_of(team, "index.html").partition("Needs a look")[2].partition("At a glance")[0]
        for told in (needs_a_look, plain(worded_outbox(team.programme)[-1].body)):
            assert all(plain(words) in told for words in (trigger.title, said, trigger.advice))


@pytest.mark.parametrize("kind", PAUSING_KINDS, ids=lambda kind: kind.code)
def test_every_pausing_finding_has_its_incident_page_and_its_chart(team, kind):
    findings = findings_of(kind)
    commit(team, findings=findings)
    page = assert_incident_is_told(team, BY_CODE[findings[0].rule])
    assert all(plain(finding.message) in page for finding in findings)
    assert kind.chart is None or CHART_TITLES[kind.chart] in page


def test_the_runbook_holds_all_that_each_trigger_declares(team, tmp_path):
    runbook = text_of(team, "runbook.html")
    for trigger in TRIGGERS:
        (tmp_path / "guide.html").write_text(guide(trigger.guide))
        declared = [trigger.title, trigger.meaning, trigger.advice, Page(tmp_path / "guide.html").text]
        if trigger.resuming:
            declared += [trigger.resuming.needs, trigger.resuming.not_overridable or ""]
        assert [words for words in declared if plain(words) not in runbook] == []


def test_a_guide_keeps_its_code_and_lists_and_names_the_manuals_page_for_a_link():
    html = guide("1. Run `a <b>`.\n2. See [the rules](operator.md#rules) and [above](#top) <i>")
    assert html.split("\n") == [
        "<ol>",
        "<li>Run <code>a &lt;b&gt;</code>.</li>",
        "<li>See the rules (operator.md in the manual) and above &lt;i&gt;</li>",
        "</ol>",
        "",
    ]
