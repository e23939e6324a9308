import json
import logging

import pytest
from evalcore.flows.cli import app
from typer.testing import CliRunner

from evalcore.jobs.admin.prune import prune
from evalcore.jobs.contact.why import why
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.reports.text.why import told
from evalcore.rules.schedule import DAY
from tests.jobs.test_exclusions import IDS, leave, opt_out, ranked
from tests.support.desk import sunday


@pytest.fixture
def desk(desk):
    opt_out(desk, [IDS[0]])
    contact = {"cap": 20, "threshold": 0.5, "exclude": {"path": "optouts.csv"}, "columns": ["email"]}
    desk.set(contact=contact, features={"numeric": ["tenure"]}, contact_log={"path": "calls.csv"})
    (desk.folder / "calls.csv").write_text("customer_id,contacted_at\n")
    desk.check(0, ranked(tenure=range(300), email="someone@example.com"))
    return desk


def trace(desk, customer, week=0, day=0):
    result = why(desk.programme, desk.at(week, day, 12), customer)
    assert all(told(step, desk.config.schedule) for step in result.batches)
    return result


def test_the_trace_agrees_with_the_gate_and_gives_each_customer_their_reason(desk):
    traces = {customer: trace(desk, customer) for customer in [*IDS[:22], IDS[250]]}
    assert [customer for customer in traces if traces[customer].handed_out] == list(desk.gate(0).customers)
    decisions = [traces[customer].batches[0].decision for customer in traces]
    assert decisions == ["excluded", *["listed"] * 20, "past_cap", "under_threshold"]
    assert traces[IDS[0]].batches[0].excluded_for == ("opted_out",)
    assert all(traces[customer].handed_out == (traces[customer].arm == "contact") for customer in IDS[1:21])
    last = traces[IDS[250]]
    assert (last.batches[0].rank, last.batches[0].score, last.inputs) == (251, ranked().score[250], {"tenure": 250})
    assert not trace(desk, "250").found


def test_a_customer_is_followed_to_their_contact_withdrawal_cooldown_and_outcome(desk):
    customer = desk.gate(0).customers[0]
    (desk.folder / "calls.csv").write_text(f"customer_id,contacted_at\n{customer},2026-01-04 13:00\n")
    leave(desk, [customer], sunday(0) + DAY)
    evaluate(desk.programme, desk.at(0, 2))
    desk.set(contact={"exclude_leavers": False}).check(1, ranked(1, tenure=range(1, 301), email="x"))
    desk.evaluate(5)
    result = trace(desk, customer, 5)
    first, second = result.batches
    assert (first.arm, first.withdrawn_for, first.outcome) == ("contact", "left", "churned")
    assert (second.decision, second.cooldown_from, second.outcome) == ("cooldown", sunday(0), None)
    assert (result.contacts, result.events) == ((desk.at(0, hour=13),), (desk.at(0, 1, 0),))
    prune(desk.programme, desk.at(10), by="ana", days=40, unscored=True)
    assert [(step.decision, step.score) for step in trace(desk, customer, 10).batches] == [("listed", None)]


def test_a_list_ranked_by_gain_shows_the_gain_by_the_terms_of_the_time(desk):
    desk.set(economics={"value": {"column": "tenure"}}).check(1, ranked(1, tenure=range(1, 301), email="x"))
    step = trace(desk.set(economics={"cost": 0, "value": 200}), IDS[30], 1).batches[-1]
    assert step.decision == "no_gain" and step.expected_gain == pytest.approx(step.score * 0.25 * 31 - 10)


def test_the_command_prints_the_trace_and_leaves_the_id_nowhere(desk, caplog):
    def stored():
        return {path: path.read_bytes() for path in (desk.folder / "state").rglob("*") if path.is_file()}

    caplog.set_level(logging.DEBUG)
    before, line = stored(), ["why", IDS[250], "--config", str(desk.config.file)]
    text, document = CliRunner().invoke(app, line), CliRunner().invoke(app, [*line, "--json"])
    assert text.exit_code == 0 and "under the threshold of 0.5" in text.stdout
    assert json.loads(document.stdout)["batches"][0]["decision"] == "under_threshold"
    assert stored() == before and IDS[250] not in caplog.text and "example.com" not in text.stdout + document.stdout
