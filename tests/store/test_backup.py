"""Runs the very commands of docs/operator.md."""

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from evalcore.errors import Refused
from evalcore.jobs.contact.decisions import resume
from evalcore.jobs.monitor.check import check
from evalcore.store.database import DATABASE_URL
from tests.store.runs import assert_sound, contents
from tests.support.postgres import binaries
from tests.support.team import Team

DOC = Path(__file__).parents[2] / "docs/operator.md"


def follow(heading, folder, block=0):
    section = DOC.read_text().partition(f"### {heading}\n")[2]
    script = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block]
    path = os.pathsep.join(map(str, filter(None, [Path(sys.executable).parent, binaries(), os.environ["PATH"]])))
    environment = {**os.environ, "PATH": path, "USER": "ana"}
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_restored_backup_has_everything_and_is_closed_until_the_lost_list_is_back(
    tmp_path, no_pages, database, server, monkeypatch
):
    team, kind = Team.ending_today(tmp_path, 6, customers=600), "PostgreSQL" if server else "SQLite"
    team.run_weeks(5)
    saved = contents(team.config)
    assert {name.split("/")[0] for name in saved.files} == {"batches", "outcomes"}
    follow(f"Back up {kind}", tmp_path)

    team.deliver()
    team.check()
    lost, sent = team.gate().customers, tmp_path / "sent/list.csv"
    sent.parent.mkdir()
    sent.write_text("\n".join(["customer_id", *lost]))
    os.utime(sent, (team.at(hour=12).timestamp(),) * 2)
    team.pass_week()
    team.deliver()

    for file in (tmp_path / "state").rglob("*.*"):
        file.write_bytes(b"ruined")
    if server:
        monkeypatch.setenv(DATABASE_URL, server.url(server.create()))
    follow(f"Restore {kind}", tmp_path)
    assert saved <= contents(team.config)
    assert not assert_sound(team.config, datetime.now(UTC)).open
    assert [(incident.id, incident.rule) for incident in team.history().open_incidents] == [(1, "restored")]
    with pytest.raises(Refused):
        resume(team.programme, datetime.now(UTC), 1, by="ana", cause="disk", fix="restored")

    follow("After a restore", tmp_path)
    follow("After a restore", tmp_path, block=1)
    check(team.programme, datetime.now(UTC))
    answer = assert_sound(team.config, datetime.now(UTC))
    assert answer.customers
    assert lost
    assert not set(answer.customers) & set(lost)


def test_a_backup_of_a_ledger_that_has_gone_fails_and_spares_the_last_one(team, server):
    team.deliver()
    team.check()
    recipe = f"Back up {'PostgreSQL' if server else 'SQLite'}"
    follow(recipe, team.folder)
    (saved,) = team.folder.glob("backup/ledger.*")
    whole = saved.read_bytes()
    shutil.rmtree(team.folder / "state")
    with pytest.raises(AssertionError, match="exists"):
        follow(recipe, team.folder)
    assert saved.read_bytes() == whole
