"""The programme now. It changes nothing."""

from datetime import datetime

from evalcore.config import Config
from evalcore.rules.records.programme import Programme
from evalcore.rules.situation import Situation, situation_of
from evalcore.store.database import open_store


def stored_programme(config: Config) -> Programme:
    """What the ledger knows."""
    with open_store(config) as store, store.read() as ledger:
        return ledger.programme()


def unheard_messages(config: Config) -> int:
    """How many messages have reached no target."""
    with open_store(config) as store, store.read() as ledger:
        return len(ledger.unheard())


def status(config: Config, now: datetime) -> Situation:
    return situation_of(stored_programme(config), now, config)
