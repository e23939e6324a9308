import os
from pathlib import Path

import pytest
from hypothesis import settings

from evalcore.store.database import DATABASE_URL
from tests.support import page_failures
from tests.support.desk import Desk
from tests.support.postgres import LACKING, binaries, running_server
from tests.support.team import Team

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test may reach a developer's real ledger, cache, pager or Prefect server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CHURNWATCH_") or name == "PREFECT_API_URL"]:
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_wait_for_parts():
    """Tests read a folder just after they have written it. test_whole_batch.py tests the wait."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalcore.sources.formats.whole_batch.sleep", lambda _seconds: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def heard_page_failures():
    """It listens all the time, so that a failure in a shared fixture counts against the test that set it up."""
    with page_failures.listening() as failures:
        yield failures


@pytest.fixture(autouse=True)
def pages_render(request, heard_page_failures):
    """Fails any test in which a page could not be rendered, unless it asks for `failing_pages`."""
    yield
    failures = heard_page_failures.copy()
    heard_page_failures.clear()
    if failures and "failing_pages" not in request.fixturenames:
        pytest.fail(f"A page failed to render: {failures[0]}", pytrace=False)


@pytest.fixture
def failing_pages(heard_page_failures):
    """For a test that expects rendering to fail. It is the list of the failures so far."""
    return heard_page_failures


@pytest.fixture(scope="session")
def lacking():
    """Skips for want of something outside the project; in CI that fails."""
    return lambda reason: (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data(lacking):
    folder = Path(__file__).parents[2] / "shared" / "data"
    return folder if folder.is_dir() else lacking("the public data is not in ../shared/data")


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
        for (schema,) in server.run("SELECT nspname FROM pg_namespace WHERE nspname ~ '^(public$|churnwatch_)'"):
            server.run(f"DROP SCHEMA {schema} CASCADE")
        server.run("CREATE SCHEMA public")
        monkeypatch.setenv(DATABASE_URL, server.url("postgres"))


@pytest.fixture
def no_pages(monkeypatch):
    """For tests of decisions, which need not wait for charts."""
    monkeypatch.setattr("evalcore.jobs.publish.after_commit.render_pages", lambda *_: None)
    monkeypatch.setattr("evalcore.jobs.publish.after_commit.render_analysis", lambda *_: None)
    monkeypatch.setattr("evalcore.jobs.publish.after_commit.render_drilldowns", lambda *_: None)


@pytest.fixture
def store_place(request):
    """Settles which database a test uses before its store is made."""
    if "database" in request.fixturenames:
        request.getfixturevalue("database")


@pytest.fixture
def team(tmp_path, no_pages, store_place):
    return Team(tmp_path)


@pytest.fixture
def desk(tmp_path, no_pages, store_place):
    return Desk(tmp_path)
