"""Stores that the released churnwatch really wrote. Its code is taken from git, and runs in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evalcore.config.file import load_config
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.programme import Programme
from evalcore.store.database import DATABASE_URL

COMMIT = "fb93f98"
LACKING = f"the git history lacks commit {COMMIT}, which writes stores of format 1; fetch all of it"
_REPOSITORY = Path(__file__).parents[2]


def extract_release(folder):
    """Lays out that commit's packages as an installation does. False if git or the commit is not here."""
    if not shutil.which("git"):
        return False
    parts = ["evalcore", "flows", "templates", "tests/support"]
    archive = subprocess.run(["git", "archive", COMMIT, *parts], cwd=_REPOSITORY, capture_output=True, check=False)
    if archive.returncode:
        return False
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    for package in ("flows", "templates"):
        (folder / package).rename(folder / "evalcore" / package)
    return True


@dataclass(frozen=True)
class Written:
    """What `format1_writer.py` left. Tests work on copies of it."""

    folder: Path
    database: str | None  # on PostgreSQL

    @classmethod
    def by_release(cls, release, folder, server, notify_url):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CHURNWATCH_")}
        environment |= {"PYTHONPATH": str(release), "CHURNWATCH_NOTIFY_URLS": notify_url}
        line = [sys.executable, "-P", Path(__file__).with_name("format1_writer.py"), folder]
        kept = None
        if server:
            database = server.create()
            environment[DATABASE_URL], kept = server.url(database), f"{database}_kept"
            line.append(kept)
        done = subprocess.run(line, cwd=release, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return cls(folder, kept)

    def copy(self, folder, server, monkeypatch):
        """A programme in `folder` whose store is still of format 1. Points the environment at its ledger."""
        shutil.copytree(self.folder / "kept", folder)
        database = None
        if server:
            database = server.create(f"TEMPLATE {self.database}")
            monkeypatch.setenv(DATABASE_URL, server.url(database))
        reported = json.loads((self.folder / "reported.json").read_text())
        return OldProgramme(folder, database, self.folder / "live/data", **reported)


@dataclass(frozen=True)
class OldProgramme:
    folder: Path
    database: str | None
    next_weeks_data: Path
    at_upgrade: dict  # what the release reported
    a_week_on: dict

    @property
    def path(self):
        return self.folder / "churnwatch.toml"

    @property
    def config(self):
        return load_config(self.path)

    @property
    def programme(self):
        """A new one each time, as each command has."""
        return Programme(self.config)

    @property
    def now(self):
        return datetime.fromisoformat(self.at_upgrade["now"])

    @property
    def customers(self):
        """Whom the release's gate handed out at `now`."""
        return tuple(self.at_upgrade["gate"]["customers"])

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.path.write_text(self.path.read_text().replace(old, new, 1))

    def gate(self, config=None):
        with Programme(config or self.config) as programme:
            return gate(programme, self.now)

    def deliver_next_week(self):
        """Brings the files that the release was given a week later. Returns noon of that Sunday."""
        shutil.copytree(self.next_weeks_data, self.folder / "data", dirs_exist_ok=True)
        return datetime.fromisoformat(self.a_week_on["now"])
