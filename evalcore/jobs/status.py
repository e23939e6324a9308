"""The programme now. It changes nothing."""

from datetime import datetime

from evalcore.config import Config
from evalcore.rules.records.programme import Programme
from evalcore.rules.situation import Situation, situation_of
from evalcore.store.database import read_store


def stored_programme(config: Config) -> Programme:
    """What the ledger knows; empty before its first use."""
    with read_store(config) as store:
        if store is None:
            return Programme()
        with store.read() as ledger:
            return ledger.programme()


def unheard_messages(config: Config) -> int:
    with read_store(config) as store:
        if store is None:
            return 0
        with store.read() as ledger:
            return len(ledger.unheard())


def status(config: Config, now: datetime) -> Situation:
    return situation_of(stored_programme(config), now, config)
