import html
import json
import re
import shlex
import subprocess
import sys

import pytest
import skops.io
import typer
from evalcore.flows.cli import app
from evalcore.flows.cli.compare import compare
from typer.testing import CliRunner

from evalcore.errors import UsageError
from evalcore.rules.records.journal import Approval
from tests.support.comparing import QUICK, SHADOW, challengers, page_of, weak_champion, with_history
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("no_pages")


def run(team, *arguments):
    app = typer.Typer()
    app.command()(compare)
    return CliRunner().invoke(app, ["--config", str(team.path), *map(str, arguments)], catch_exceptions=False)


def test_json_holds_the_folds_the_verdicts_the_band_and_the_export(tmp_path):
    team = with_history(Team.ending_today(tmp_path, 14), change=weak_champion)
    done = run(team, "--json", "--pin-band", "--by", "ana", "--export", tmp_path / "model.skops")
    document = json.loads(done.stdout, parse_constant=pytest.fail)
    assert done.exit_code == 0
    assert all(max(fold["train"]) < fold["test"] for fold in document["folds"])
    assert document["challengers"]["logistic"]["verdict"] == "better"
    assert {"value", "low", "high", "reason", "share_positive"} <= set(
        document["challengers"]["logistic"]["delta"]["brier"]
    )
    assert (document["band"]["by"], document["exported"]["manifest"]["challenger"]) == ("ana", "logistic")


def paste(line):
    """Runs a command as it was shown, with a name for NAME."""
    program, *arguments = shlex.split(line.replace("--by NAME", "--by ana"))
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (program, done.exit_code) == ("churnwatch", 0), done.output
    return done.stdout


def commands_in(text):
    return re.findall(r"^ +(churnwatch .*)$", text, re.MULTILINE)


@pytest.mark.parametrize("versioned", [True, False])
def test_the_commands_of_a_win_lead_from_the_comparison_to_the_winners_first_list(tmp_path, monkeypatch, versioned):
    monkeypatch.chdir(tmp_path)
    team = Team.ending_today(tmp_path, 12)
    if not versioned:
        team.edit('model_version = "model_version"', "")
    with_history(team, 12, QUICK.replace('"logistic"', """{ name = "it's -new", model = "logistic" }"""), weak_champion)
    shown = commands_in(paste("churnwatch compare"))
    document = json.loads(paste("churnwatch compare --id 1 --json"))
    page = page_of(team, team.at())
    on_page = [html.unescape(re.sub("<.*?>", "", block)) for block in re.findall("<pre>(.*?)</pre>", page)]
    assert shown == on_page == [step["command"] for step in document["next_steps"] if step["command"]]

    export, approve, check = shown
    assert commands_in(paste(export)) == [approve, check]
    file = export.split()[-1]
    bundle = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    frame = team.frame()
    scores = bundle["model"].predict_proba(frame)[:, 1]
    team.deliver(frame.assign(score=scores, model_version=bundle["manifest"]["version"]))
    paste(approve)
    paste(check)
    checked = team.history().live_checks[-1]
    assert (checked.threshold, checked.list_size) == (bundle["threshold"], (scores >= bundle["threshold"]).sum())
    assert json.loads(paste("churnwatch gate --json"))["customers"]


def test_the_commands_name_the_config_that_was_given(tmp_path):
    team = with_history(Team.ending_today(tmp_path, 7), 7, challengers(SHADOW), weak_champion)
    approve, _ = commands_in(run(team).stdout)
    paste(approve)
    assert team.history().latest(Approval).version.startswith("shadow-")


def test_an_estimator_that_prints_leaves_the_json_whole(tmp_path):
    (tmp_path / "talks.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "def make():\n    print('hello')\n    return LogisticRegression()\n"
    )
    team = with_history(Team.ending_today(tmp_path, 14), settings=QUICK.replace('"logistic"', '"talks:make"'))
    done = team.command("compare", "--json")
    assert "hello" in done.stderr and list(json.loads(done.stdout)["challengers"]) == ["talks:make"]


def test_people_get_the_verdict_first_even_when_the_export_is_refused(tmp_path):
    settings = (
        QUICK.replace('"logistic"', '{ name = "[red]x", model = "logistic" }, "nowhere:make"') + "\nseeds = [1, 2]"
    )
    done = run(with_history(Team.ending_today(tmp_path, 14), settings=settings), "--export", tmp_path / "model.skops")
    assert done.exit_code == 1 and "Nothing was exported" in done.stderr
    assert done.stdout.startswith("Keep the champion")
    for words in (
        "Challenger minus champion",
        "[red]x",
        "Seed 2:",
        "McNemar",
        "Cannot load nowhere:make",
        "comparison-1.html",
    ):
        assert words in " ".join(done.stdout.split())
    assert all(len(line) <= 80 for line in done.stdout.splitlines()[:-1])
    assert "None" not in done.stdout and " nan" not in done.stdout


def test_too_little_history_exits_1_with_the_remedy(tmp_path):
    done = run(with_history(Team.ending_today(tmp_path, 7), 6), "--json")
    assert done.exit_code == 1 and "churnwatch backfill" in done.stderr
    assert json.loads(done.stdout)["error"].startswith("Too little history")


@pytest.mark.parametrize("arguments", [["--pin-band"], ["--by", "ana"], ["--challenger", "logistic"]])
def test_an_option_without_its_partner_is_refused(team, arguments):
    with pytest.raises(UsageError):
        run(team, *arguments)


def test_the_command_needs_no_prefect():
    modules = "evalcore.flows.cli.compare, evalcore.flows.cli.terminal.compare"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'prefect' not in sys.modules"], check=True)
