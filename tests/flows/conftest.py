import pytest
from evalcore.flows.local_server import local_server

from tests.support.receivers import free_port


@pytest.fixture(scope="session")
def local_prefect(tmp_path_factory):
    """The URL of a real server with a database of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        with local_server(free_port()) as url:
            patch.undo()
            yield url
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            APILogWorker.drain_all()
            EventsWorker.drain_all()


@pytest.fixture
def prefect_api(local_prefect):
    """Points flows in this process at that server, and yields a client of its API.

    The server answers 503 while its database is locked. Prefect's client tries again, and raises on other errors.
    """
    from prefect.client.base import PrefectHttpxSyncClient
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with (
        temporary_settings({PREFECT_API_URL: local_prefect}),
        PrefectHttpxSyncClient(base_url=local_prefect, timeout=60) as api,
    ):
        yield api
