"""The audit trail, oldest first."""

from evalcore.config.schema import Config
from evalcore.jobs.publish.status import stored_history
from evalcore.rules.incidents.audit_log import Event, trail


def history(config: Config) -> list[Event]:
    return trail(stored_history(config))
