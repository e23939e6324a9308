from tests.store.fixtures import database, postgres, server, team  # noqa: F401
