"""Runs the very commands of docs/storage.md."""

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from evalcore.jobs.contact.decisions import resume
from evalcore.jobs.contact.gate import gate
from evalcore.store.database import DATABASE_URL
from tests.store.runs import assert_sound, contents
from tests.support.postgres import binaries
from tests.support.team import Team

DOC = Path(__file__).parents[2] / "docs/storage.md"


def follow(heading, folder):
    script = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", DOC.read_text(), re.DOTALL)[1]
    path = os.pathsep.join(map(str, filter(None, [Path(sys.executable).parent, binaries(), os.environ["PATH"]])))
    environment = {**os.environ, "PATH": path, "USER": "ana"}
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_restored_backup_has_everything_and_is_paused_until_a_person_resumes(
    tmp_path, no_pages, database, server, monkeypatch
):
    team, kind = Team.ending_today(tmp_path, 5, customers=600), "PostgreSQL" if server else "SQLite"
    team.run_weeks(5)
    team.deliver()
    team.check(hour=0)
    saved, released = contents(team.config), team.gate()
    assert {name.split("/")[0] for name in saved.files} == {"batches", "outcomes"}
    follow(f"Back up {kind}", tmp_path)

    for file in (tmp_path / "state").rglob("*.*"):
        file.write_bytes(b"ruined")
    if server:
        monkeypatch.setenv(DATABASE_URL, server.url(server.create()))
    follow(f"Restore {kind}", tmp_path)

    now = datetime.now(UTC)
    assert saved <= contents(team.config)
    assert "Restored from a backup" in assert_sound(team.config, now).reasons[0]
    resume(team.programme, now, team.history().open_incidents[-1].id, by="ana", cause="disk", fix="restored")
    assert gate(team.programme, team.at()) == released
    assert released.customers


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
