"""Delivers the outbox."""

from datetime import datetime

from evalcore.config import Config
from evalcore.store.database import Store


def deliver(store: Store, now: datetime, config: Config) -> None:
    raise NotImplementedError
