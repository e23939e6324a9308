"""The audit trail, oldest first."""

from evalcore.config import Config
from evalcore.jobs.status import stored_programme
from evalcore.rules.trail import Event, trail


def history(config: Config) -> list[Event]:
    return trail(stored_programme(config))
