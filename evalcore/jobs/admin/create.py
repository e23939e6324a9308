"""Makes a programme's store, or gives an existing one to a config that it does not know."""

from dataclasses import dataclass

from evalcore.config.schema import Config
from evalcore.store.database import claim_store, create_store, open_store


@dataclass(frozen=True)
class StorePlace:
    """Where a programme's store lies."""

    name: str  # the programme's
    ledger: str  # a SQLite file, or a schema of the PostgreSQL database
    files: str


def create(config: Config) -> StorePlace:
    """Makes this config's empty store, and says where it is. Refuses if there is one."""
    create_store(config)
    return _place(config)


def claim(config: Config, former_name: str | None = None) -> StorePlace:
    """Makes this config the owner of the store that has its name, or `former_name`, and says where that is."""
    claim_store(config, former_name)
    return _place(config)


def _place(config: Config) -> StorePlace:
    with open_store(config) as store:
        return StorePlace(config.programme_name, store.ledger_place, store.files.location(""))
