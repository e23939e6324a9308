"""The programme now. It changes nothing."""

from datetime import datetime

from evalcore.config.schema import Config
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.history import History
from evalcore.store.database import open_store


def stored_history(config: Config) -> History:
    """What the ledger knows."""
    with open_store(config) as store, store.read() as ledger:
        return ledger.history()


def unheard_messages(config: Config) -> int:
    """How many messages have reached no target."""
    with open_store(config) as store, store.read() as ledger:
        return len(ledger.unheard())


def status(config: Config, now: datetime) -> Situation:
    return situation_of(stored_history(config), now, config)
