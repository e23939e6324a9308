import json
import subprocess
import sys

import pytest
import typer
from evalcore.flows.cli.compare import compare
from typer.testing import CliRunner

from evalcore.errors import UsageError
from tests.support.comparing import QUICK, weak_champion, with_history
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
    modules = "evalcore.flows.cli.compare, evalcore.flows.cli.compare_terminal"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'prefect' not in sys.modules"], check=True)
