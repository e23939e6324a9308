"""A page that fails to render fails the test in which it happened, although the product goes on."""

import subprocess
import sys
from pathlib import Path

from evalcore.jobs.contact import decisions
from tests.reports.pages import folder_of
from tests.support.team import Team

UNEXPECTED = """
from evalcore.jobs.contact import decisions
from tests.support.team import Team

def test_it(tmp_path, monkeypatch):
    monkeypatch.setattr("evalcore.jobs.publish.report_pages.incident_view", lambda *_, **__: {}["rule"])
    team = Team(tmp_path, customers=10)
    assert not decisions.pause(team.programme, team.at(), by="ana", reason="Why not").open
"""


def test_a_failure_is_noticed_in_this_process_and_in_a_command(tmp_path, failing_pages):
    team = Team.ending_today(tmp_path, 0, customers=10)
    (folder_of(team) / "incident-1.html").mkdir(parents=True)
    decisions.pause(team.programme, team.at(hour=0), by="ana", reason="Why not")
    assert len(failing_pages) == 1
    assert team.command("resume", 1, "--by", "ana", "--cause", "None", "--fix", "None").returncode == 0
    assert len(failing_pages) == 2


def test_a_test_that_does_not_expect_a_failure_fails(tmp_path, failing_pages):
    (tmp_path / "test_unexpected.py").write_text(UNEXPECTED)
    line = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-p", "no:cacheprovider", tmp_path]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "A page failed to render" in done.stdout
