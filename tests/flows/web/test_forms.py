"""A decision says what it will do, does that, and does it once."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from evalcore.flows.cli import app
from evalcore.flows.cli import decisions as commands
from typer.testing import CliRunner

from evalcore.errors import UsageError
from evalcore.jobs.contact import decisions
from evalcore.rules.records.journal import Approval, Incident, Resume
from tests.support.console import Console, bearer, hidden_fields, outcome_of
from tests.support.desk import steady
from tests.support.outbox import worded_outbox

WORDS = {"reason": "A wrong offer", "cause": "A typo", "fix": "Mended it"}


@pytest.fixture
def ana(console):
    return console.browser(console.token("ana", "operator"))


def entries(desk, kind):
    return desk.programme.history().entries(kind)


def break_override_and_mend(desk):
    """A list goes out from a broken file under an override, and then a corrected file passes its check."""
    desk.set(features={"numeric": ["logins"]})
    batch = steady(0, rows=400)
    desk.check(0, batch.assign(logins=None))
    decisions.override(desk.programme, desk.at(0, hour=7), 1, by="bo", reason="The model ignores it", days=3)
    desk.check(0, batch.assign(logins=range(400)), hour=8)
    assert desk.gate(0).open


def test_each_form_says_what_then_happens_to_contact(console, ana):
    for address, foreseen, is_open in [
        ("/pause.html", "Contact will be paused", False),
        ("/override.html?incident=1&days=2", "Contact will open, by override", True),
        ("/override.html?incident=1&days=0", "Contact will be paused", False),
        ("/resume.html?incident=1", "Contact will open", True),
        ("/approve.html?version=v2&threshold=0.3", "Contact will close until the batch of 2026-01-11", False),
        ("/rollback.html?to=v1", "Contact will open", True),
    ]:
        console.now += timedelta(minutes=1)
        before = console.desk.programme.history()
        page = ana.get(address)
        assert outcome_of(page) == foreseen and console.desk.programme.history() == before
        assert ana.post(address.partition("?")[0], data=hidden_fields(page) | WORDS).status_code == 303
        assert console.desk.gate(0).open == is_open, address
    approvals = entries(console.desk, Approval)[1:]
    assert [(entry.kind, entry.by, entry.threshold) for entry in approvals] == [
        ("approve", "ana", 0.3),
        ("rollback", "ana", 0.25),
    ]


def test_taps_at_the_same_moment_decide_once(database, console):
    client = console.client  # its requests share one event loop, as a server's do
    client.post("/sign-in", data={"token": console.token("ana", "operator")})
    form = hidden_fields(client.get("/approve.html?version=v2"))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: client.post("/approve.html", data=form), range(4)))
    assert sorted(answer.status_code for answer in answers) == [303, 409, 409, 409]
    assert [approval.version for approval in entries(console.desk, Approval)] == ["v1", "v2"]


def test_a_stale_form_does_nothing_and_comes_back_with_its_text_and_the_new_outcome(console, ana):
    desk = console.desk
    decisions.pause(desk.programme, console.now, by="bo", reason="A wrong offer")
    form = hidden_fields(ana.get("/resume.html?incident=1")) | WORDS
    decisions.pause(desk.programme, console.now, by="cy", reason="The dialler is down")
    again = ana.post("/resume.html", data=form)
    assert (again.status_code, outcome_of(again)) == (409, "Contact will stay paused")
    assert "A typo" in again.text and "by cy" in again.text and not entries(desk, Resume)
    assert ana.post("/resume.html", data=form | {"seen": ""}).status_code == 409
    form = hidden_fields(again) | WORDS
    desk.set(contact={"cap": 50})
    again = ana.post("/resume.html", data=form)
    assert again.status_code == 409
    assert ana.post("/resume.html", data=hidden_fields(again) | WORDS).status_code == 303


def test_a_program_can_make_a_retry_safe(console):
    ana = bearer(console.token("ana", "operator"))
    for version in ("v2", "v3"):
        console.client.post("/api/approve", headers=ana, json={"version": version, "by": "somebody else"})
    seen = console.client.get("/api/status", headers=ana).headers["churnwatch-seen"]
    answers = [console.client.post("/api/rollback", headers=ana, json={"seen": seen}) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [200, 409] and console.desk.status(0).version == "v2"
    assert {approval.by for approval in entries(console.desk, Approval)[1:]} == {"ana"}


def test_placeholders_and_wrong_options_are_refused_by_every_interface(console, ana):
    desk, token = console.desk, bearer(console.token("bot", "operator"))
    decisions.pause(desk.programme, console.now, by="bo", reason="A wrong offer")
    before = desk.programme.history()
    for words in ({"by": "NAME"}, {"cause": "..."}, {"fix": "…"}):
        with pytest.raises(UsageError, match="placeholder"):
            decisions.resume(desk.programme, console.now, 1, **{"by": "ana", "cause": "c", "fix": "f"} | words)
    with pytest.raises(UsageError, match="placeholder"):
        decisions.approve(desk.programme, console.now, "v2", by="ana", note="...")
    form = hidden_fields(ana.get("/resume.html?incident=1")) | WORDS
    assert ana.post("/resume.html", data=form | {"cause": "..."}).status_code == 422
    for address in ("/resume.html", "/resume.html?incident=9", "/override.html?incident=1&days=nan"):
        assert ana.get(address).status_code == 422
    for path, body in [
        ("resume", {"incident": 1, "cause": "...", "fix": "..."}),
        ("resume", {"incident": 1}),
        ("override", {"incident": 1, "reason": "Soon", "days": 99}),
        ("pause", {"raeson": "A wrong offer"}),
    ]:
        assert console.client.post(f"/api/{path}", headers=token, json=body).status_code == 422
    assert desk.programme.history() == before


def test_a_resume_without_its_evidence_offers_nothing_to_confirm(desk, no_charts):
    desk.check(0, steady(0, rows=400).assign(score=7.0))
    console = Console(desk)
    ana = console.browser(console.token("ana", "operator"))
    page = ana.get("/resume.html?incident=1")
    assert page.status_code == 409 and "<textarea" not in page.text
    assert "resume.html" not in ana.get("/incident-1.html").text


def test_the_form_and_the_command_warn_of_a_resume_that_closes_contact_until_the_next_batch(desk, monkeypatch):
    break_override_and_mend(desk)
    console, warning = Console(desk), "Contact will close until the batch of 2026-01-11"
    assert outcome_of(console.browser(console.token("ana", "operator")).get("/resume.html?incident=1")) == warning

    line = ["resume", "1", "--by", "ana", "--cause", "A typo", "--fix", "Mended", "--config", str(desk.config.file)]
    with time_machine.travel(console.now):
        with monkeypatch.context() as patch:
            patch.setattr(commands, "_is_at_terminal", lambda: True)
            declined = CliRunner().invoke(app, line, input="n\n")
        assert declined.exit_code == 1 and warning in declined.stderr and desk.gate(0).open
        scripted = CliRunner().invoke(app, line)
    assert scripted.exit_code == 0 and warning in scripted.stderr and not desk.gate(0).open


def test_a_pause_names_who_made_it_everywhere_and_its_message_links_to_the_console(desk, no_charts):
    desk.set(reports={"url": "https://churn.example.com"}).check(0, steady(0, rows=400))
    console = Console(desk)
    browser = console.browser(console.token("李娜", "operator"), address="https://churn.example.com")
    browser.post("/pause.html", data=hidden_fields(browser.get("/pause.html")) | {"reason": "<b>Wrong</b> offer"})
    assert entries(desk, Incident)[0].by == "李娜"
    message = worded_outbox(desk.programme)[-1].body
    link = message.rpartition("Report: ")[2].strip()
    assert link == "https://churn.example.com/incident-1.html"
    for text in (message, desk.gate(0).reasons[0], browser.get("/").text, browser.get(link).text):
        assert "李娜 paused contact by hand" in text
    assert "<b>Wrong</b>" not in browser.get(link).text


def test_a_pasted_token_or_half_a_character_never_reaches_the_audit_trail(console):
    secret = console.token("bot", "operator")
    headers, before = bearer(secret) | {"Content-Type": "application/json"}, console.desk.programme.history()
    for path, body in [
        ("pause", {"reason": f"Sent with {secret}."}),
        ("pause", {"reason": "Cut short \ud83d"}),
        ("approve", {"version": secret}),
        ("approve", {"version": "v2", "reason": secret}),
    ]:
        answer = console.client.post(f"/api/{path}", headers=headers, content=json.dumps(body))
        assert answer.status_code == 422 and secret not in answer.text
    with pytest.raises(UsageError, match="holds a token"):
        console.token(secret, "viewer")
    assert console.desk.programme.history() == before
