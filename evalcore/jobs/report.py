"""Renders the pages from the store."""

from datetime import datetime

from evalcore.config import Config
from evalcore.store.database import Store


def render_pages(store: Store, now: datetime, config: Config) -> None:
    raise NotImplementedError


def render_drilldowns(store: Store, now: datetime, config: Config) -> None:
    raise NotImplementedError
