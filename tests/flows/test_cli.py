"""The commands as a script meets them: names, exit codes and JSON."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import evalcore
from tests.support.team import Team


def document(done, code=0):
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A team with six weeks backfilled and this week released, all by command."""
    team = Team.ending_today(tmp_path_factory.mktemp("cli"), 6)
    team.first, last = team.deliver_past(6)
    team.deliver()
    team.backfilled, team.checked = (
        team.command("backfill", team.first, last, "--json"),
        team.command("check", "--json"),
    )
    return team


def test_backfill_keeps_its_progress_off_standard_output(running):
    assert len(document(running.backfilled)["checked"]) == 6 and "100%" in running.backfilled.stderr


def test_check_gate_export_and_python_agree(running):
    checked, gate = document(running.checked), document(running.command("gate", "--json", "--export", "list.csv"))
    assert (checked["open"], checked["batch"], checked["findings"]) == (True, str(running.batch_date), [])
    assert (gate["open"], gate["batch"], gate["reasons"]) == (True, checked["batch"], [])
    assert len(gate["customers"]) == checked["list_size"] - checked["holdouts"] > 0
    assert pd.read_csv(running.folder / "list.csv")["customer_id"].tolist() == gate["customers"]
    assert evalcore.contact_list(running.path) == gate["customers"]


def test_show_gives_estimates_once_mature(running):
    shown = document(running.command("show", running.first, "--json"))
    assert shown["mature"] and sum(shown["confusion"].values()) == shown["rows"] == 2000
    assert shown["confusion"]["tp"] + shown["confusion"]["fn"] == shown["positives"]
    for name in ("precision", "recall", "f1", "roc_auc", "average_precision", "brier", "gain"):
        found = shown["metrics"][name]
        assert found["low"] < found["value"] < found["high"] and found["reason"] is None
    young = document(running.command("show", running.batch_date, "--json"))
    assert not young["mature"] and "metrics" not in young


def test_show_survives_a_pipe_whose_encoding_has_no_minus_sign(running):
    def shown(encoding):
        environment = os.environ | {"PYTHONIOENCODING": encoding}
        return running.command("show", running.first, env=environment, encoding=encoding)

    narrow, full = shown("cp1252"), shown("utf-8")
    assert narrow.returncode == 0, narrow.stderr
    assert "\N{MINUS SIGN}" in full.stdout
    assert narrow.stdout.count("-") >= full.stdout.count("-") + full.stdout.count("\N{MINUS SIGN}")


def test_create_makes_the_store_once_and_claim_follows_a_new_name(tmp_path):
    team = Team(tmp_path, customers=10, store=False)
    team.edit("", 'name = "retail"\n')
    assert "churnwatch create" in document(team.command("status", "--json"), 1)["error"]
    assert document(team.command("create", "--json"))["ledger"] == str(tmp_path / "state/ledger.sqlite")
    assert team.command("create").returncode == 1
    team.edit('"retail"', '"shops"')
    assert document(team.command("claim", "--from", "retail", "--json"))["name"] == "shops"


def test_the_other_commands_print_one_object(running):
    assert 0 < document(running.command("threshold", "--json"))["recommended"] < 1
    assert document(running.command("effect", "--json"))["verdict"] == "cannot_tell"
    assert document(running.command("evaluate", "--json"))["scored"] == []
    assert "release" in {event["kind"] for event in document(running.command("history", "--json"))["events"]}
    status = document(running.command("--config", running.path, "status", "--json"))
    assert {"precision", "early_warning"} <= {alert["rule"] for alert in status["alerts"]}
    assert "churnwatch_" in running.command("status", "--prometheus").stdout


def test_a_pause_exits_3_everywhere_and_removes_the_old_export(running):
    running.command("gate", "--export", "list.csv")
    (incident,) = document(running.command("pause", "--by", "ana", "--reason", "why", "--json"))["incidents"]
    assert document(running.command("gate", "--json", "--export", "list.csv"), 3)["customers"] == []
    assert not (running.folder / "list.csv").exists()
    assert running.command("status").returncode == running.command("check").returncode == 3
    with pytest.raises(evalcore.ContactClosed, match="why"):
        evalcore.contact_list(running.path)
    assert running.command("resume", incident["id"], "--by", "ana", "--cause", "c", "--fix", "f").returncode == 0
    assert running.command("gate").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["check", "2020-01-05"], 1, "scores_2020-01-05.csv"),
        (["check", "2020-01-06"], 2, "is a Monday"),
        (["check", "05/01/2020"], 2, "YYYY-MM-DD"),
        (["show", "2020-01-05"], 1, "churnwatch backfill"),
        (["gate", "--config", "nowhere.toml"], 2, "churnwatch init"),
        (["gate", "--export", "no/such/folder.csv"], 1, "Cannot write"),
        (["resume", "99", "--by", "a", "--cause", "b", "--fix", "c"], 2, "no incident 99"),
        (["pause"], 2, "--by"),
    ],
)
def test_a_mistake_gets_a_remedy_and_no_traceback(running, arguments, code, words):
    done = running.command(*arguments)
    assert done.returncode == code and words in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["gate", "--export", "list.json"], {"pandas", "numpy", "pyarrow", "alembic"}),
        (["status"], {"pandas"}),
        (["history"], {"pandas"}),
        (["pause", "--by", "ana"], set()),
        (["resume", "1", "--by", "a", "--cause", "b", "--fix", "c"], set()),
    ],
)
def test_the_on_call_commands_import_neither_prefect_nor_evidently(running, arguments, unwanted):
    line = [sys.executable, "-X", "importtime", "-m", "evalcore.flows.cli", *arguments]
    log = subprocess.run(line, cwd=running.folder, capture_output=True, text=True, check=False).stderr
    imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "sqlalchemy" in imported and not imported & (unwanted | {"prefect", "evidently"})
