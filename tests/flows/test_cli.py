"""The commands as a script meets them: names, exit codes and JSON."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pandas as pd
import pytest

import evalcore
from evalcore.jobs.monitor.check import check
from evalcore.rules.batch import customer_keys
from tests.support.receivers import Webhook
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
    assert (checked["open"], checked["batch"], checked["findings"]) == (True, str(running.sunday), [])
    assert (gate["open"], gate["batch"], gate["reasons"]) == (True, checked["batch"], [])
    assert len(gate["customers"]) == checked["list_size"] - checked["holdouts"] > 0
    assert pd.read_csv(running.folder / "list.csv")["customer_id"].tolist() == gate["customers"]
    assert evalcore.contact_list(running.path) == gate["customers"]


def test_show_gives_estimates_once_mature(running):
    shown = document(running.command("show", running.first, "--json"))
    assert shown["mature"] and sum(shown["confusion"].values()) == shown["rows"] == 2000
    assert shown["confusion"]["tp"] + shown["confusion"]["fn"] == shown["positives"]
    for name in ("precision", "recall", "f1", "roc_auc", "average_precision", "brier", "gain"):
        estimate = shown["metrics"][name]
        assert estimate["low"] < estimate["value"] < estimate["high"] and estimate["reason"] is None
    assert [shown["economics"][term] for term in ("cost", "save_rate", "value")] == [10, 0.25, 200]
    young = document(running.command("show", running.sunday, "--json"))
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


def test_a_gate_with_no_store_exits_1_and_still_answers_that_contact_is_closed(tmp_path):
    team = Team.ending_today(tmp_path, 0, customers=10, store=False)
    (tmp_path / "list.csv").write_text("customer_id\nc1\n")
    answer = document(team.command("gate", "--json", "--export", "list.csv"), 1)
    assert (answer["open"], answer["customers"], answer["batch"]) == (False, [], str(team.sunday))
    assert "churnwatch create" in answer["error"]
    assert answer["reasons"] == [answer["error"]]
    assert not (tmp_path / "list.csv").exists()
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("command", ["check", "evaluate"])
def test_a_command_that_cron_runs_pages_when_its_store_is_gone_and_sends_no_heartbeat(command, tmp_path, monkeypatch):
    team = Team.ending_today(tmp_path, 0, customers=200)
    team.deliver()
    shutil.rmtree(tmp_path / "state")
    with Webhook().up() as hook:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", hook.url)
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", hook.heartbeat_url)
        error = document(team.command(command, "--json"), 1)["error"]
    (page,) = hook.received
    assert (page["title"], page["type"], hook.pings) == (f"churnwatch: The {command} run failed", "failure", [])
    assert error in page["message"]
    assert not (tmp_path / "state").exists()


def test_json_as_another_options_value_does_not_ask_for_json(running):
    done = running.command("resume", 99, "--by", "ana", "--cause", "--json", "--fix", "none")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no incident 99" in done.stderr


@pytest.mark.parametrize(("command", "argument"), [("check", "[DATE]"), ("show", "DATE")])
def test_usage_asks_for_a_date(running, command, argument):
    usage = running.command(command, "--help").stdout.splitlines()[0]
    assert usage.split()[-1].strip("{}") == argument


def test_a_list_that_went_out_since_the_backup_does_not_go_out_again_after_restored(tmp_path, no_pages):
    team = Team.ending_today(tmp_path, 1)
    team.run_weeks(1)
    team.deliver()
    shutil.copytree(tmp_path / "state", tmp_path / "backup")
    check(team.programme, datetime.now(UTC))
    sent = f"list_{team.sunday}.csv"
    customers = document(team.command("gate", "--json", "--export", sent))["customers"]
    shutil.rmtree(tmp_path / "state")
    (tmp_path / "backup").rename(tmp_path / "state")
    resume = ["resume", 1, "--by", "ana", "--cause", "a lost disk", "--fix", "restored"]

    (incident,) = document(team.command("restored", "--by", "ana", "--json"))["incidents"]
    assert (incident["rule"], incident["by"], incident["resuming"]["met"]) == ("restored", "ana", False)
    assert incident["next_command"] == "churnwatch restored --by NAME --list FILE"
    assert team.command(*resume).returncode == 1

    (incident,) = document(team.command("restored", "--by", "ana", "--list", sent, "--json"))["incidents"]
    assert (incident["id"], incident["resuming"]["met"]) == (1, True)
    (lost,) = team.history().lost_contacts
    assert set(lost.keys) == set(customer_keys(customers).tolist()) != set()
    assert team.command(*resume).returncode == 0
    check(team.programme, datetime.now(UTC))
    assert document(team.command("gate", "--json"), 3)["customers"] == []


def test_restored_refuses_what_it_cannot_read_and_takes_a_waiver(tmp_path):
    team = Team.ending_today(tmp_path, 0, customers=10)
    for wrong, named in [(["--list", "absent.csv"], "absent.csv"), (["--contact-log"], "contact_log")]:
        done = team.command("restored", "--by", "ana", *wrong)
        assert done.returncode in (1, 2)
        assert named in done.stderr
        assert "Traceback" not in done.stderr
    done = team.command("restored", "--by", "ana", "--waive", "No list went out")
    assert done.returncode == 0, done.stderr
    assert "MET: ana waived them: No list went out" in done.stdout
    assert "Next:   churnwatch resume 1 " in done.stdout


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
        (["gate", "--export", "list.json"], {"numpy", "pyarrow", "jinja2", "rich", "evalcore.flows.cli.weekly"}),
        (["status"], {"pyarrow", "jinja2"}),
        (["history"], {"pyarrow", "jinja2"}),
        (["pause", "--by", "ana"], {"pyarrow.compute"}),
        (["resume", "1", "--by", "a", "--cause", "b", "--fix", "c"], {"pyarrow.compute"}),
    ],
)
def test_the_on_call_commands_import_no_library_that_they_can_do_without(running, arguments, unwanted):
    script = "import sys\nfrom evalcore.flows.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    line = [sys.executable, "-c", script, *arguments]
    imported = set(subprocess.run(line, cwd=running.folder, capture_output=True, text=True, check=False).stdout.split())
    assert "sqlalchemy" in imported
    assert not imported & (unwanted | {"prefect", "evidently", "pandas", "scipy", "alembic"})
