"""`/api/gate` answers 200 only while contact is open, whatever has just changed."""

import shutil
from datetime import timedelta

import pytest
from evalcore.flows.web.api import GateAnswer

from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.gate import gate_document
from tests.support.console import bearer


@pytest.fixture
def ask(console):
    token = console.token("dialler", "sender")

    def status_and_size():
        answer = console.client.get("/api/gate", headers=bearer(token))
        assert answer.json()["open"] == (answer.status_code == 200)
        return answer.status_code, len(answer.json()["customers"])

    status_and_size.token = token
    return status_and_size


def test_it_is_the_commands_answer_and_follows_the_config_a_pause_and_the_clock_at_once(database, console, ask):
    desk = console.desk
    document = console.client.get("/api/gate", headers=bearer(ask.token)).json()
    assert document == gate_document(desk.gate(0)) and set(document) == set(GateAnswer.model_fields)
    listed = len(document["customers"])
    desk.set(contact={"cap": 5})
    assert ask() == (200, len(desk.gate(0).customers)) and 0 < ask()[1] <= 5 < listed
    desk.config.file.write_text("cap = ")
    assert ask() == (503, 0)
    desk.set(contact={"cap": 200})
    decisions.pause(desk.programme, console.now, by="ana", reason="A wrong offer")
    assert ask() == (409, 0)
    decisions.override(desk.programme, console.now, 1, by="ana", reason="Nearly mended", days=1)
    assert ask() == (200, listed)
    console.now += timedelta(days=1)
    assert ask() == (409, 0)


def test_a_ledger_that_is_replaced_damaged_or_gone_is_never_read_as_it_was(console, ask):
    desk = console.desk
    ledger, while_open, paused = desk.folder / "state/ledger.sqlite", desk.folder / "open", desk.folder / "paused"
    shutil.copy(ledger, while_open)
    decisions.pause(desk.programme, console.now, by="ana", reason="A wrong offer")
    ledger.rename(paused)
    while_open.rename(ledger)
    assert ask()[0] == 200
    paused.replace(ledger)
    assert ask() == (409, 0)
    with desk.programme as programme, programme.store.writing() as connection:
        connection.exec_driver_sql("DROP TRIGGER journal_no_delete")
        connection.exec_driver_sql("DELETE FROM journal WHERE kind = 'incident/1'")
    assert ask() == (503, 0)
    ledger.unlink()
    assert ask() == (503, 0) and not ledger.exists()


@pytest.mark.parametrize("server", ["postgresql"], indirect=True)
def test_it_is_503_while_the_database_is_down_and_recovers_by_itself(database, server, console, ask, caplog):
    browser = console.browser(ask.token)
    assert ask()[0] == 200
    server.stop()
    try:
        assert ask() == ask() == (503, 0)
        assert (browser.get("/").status_code, browser.get("/healthz").status_code) == (503, 200)
    finally:
        server.start()
    assert ask()[0] == 200
    assert caplog.text.count("cannot be read") == 1 and server.url("postgres") not in caplog.text


def test_a_mistyped_address_fails_and_is_no_redirect_which_curl_would_take_for_success(console, ask):
    for path in ("/api/gate/", "/api/gate//", "/gate", "/api", "/churnwatch/api/gate"):
        assert console.client.get(path, headers=bearer(ask.token)).status_code == 404, path
