from functools import cache

import pytest

from tests.support import format1
from tests.support.receivers import Webhook
from tests.support.team import Team


@pytest.fixture
def team(tmp_path, no_pages, database):
    """A small one, on each database in turn."""
    return Team(tmp_path, customers=600)


@pytest.fixture(scope="session")
def old_hook():
    """The target that the released code sent its first messages to."""
    with Webhook() as hook:
        yield hook.up()


@pytest.fixture(scope="session")
def written_by_release(tmp_path_factory, lacking, old_hook):
    """Gives what the released code wrote on a server, or on SQLite for None. It runs once for each."""
    release = tmp_path_factory.mktemp("release")
    if not format1.extract_release(release):
        lacking(format1.LACKING)

    @cache
    def written(server):
        return format1.Written.by_release(release, tmp_path_factory.mktemp("format1"), server, old_hook.url)

    return written


@pytest.fixture
def old(written_by_release, server, tmp_path, monkeypatch):
    """A programme in the folder `de` with a store of format 1, on each database in turn."""
    programme = written_by_release(server).copy(tmp_path / "de", server, monkeypatch)
    yield programme
    if server:
        server.drop(programme.database)
