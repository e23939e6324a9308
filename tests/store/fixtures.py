"""The two databases, as fixtures."""

import pytest

from evalcore.store.database import DATABASE_URL
from tests.support.postgres import LACKING, binaries, running_server
from tests.support.team import Team


@pytest.fixture(scope="session")
def postgres(lacking):
    if not binaries():
        lacking(LACKING)
    with running_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def server(request):
    """None for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgresql" else None


@pytest.fixture
def database(server, monkeypatch):
    """Puts the ledger on each database in turn. Emptying one is much quicker than creating one."""
    if server:
        server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        monkeypatch.setenv(DATABASE_URL, server.url("postgres"))


@pytest.fixture
def team(tmp_path, no_pages, database):
    return Team(tmp_path, customers=600)
