import pytest

from tests.support.team import Team


@pytest.fixture
def team(tmp_path, no_pages, database):
    """A small one, on each database in turn."""
    return Team(tmp_path, customers=600)
