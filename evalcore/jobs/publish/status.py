"""The programme now. It changes nothing."""

from datetime import datetime

from evalcore.jobs.programme import Programme
from evalcore.rules.incidents.status import Situation, situation_of


def unheard_messages(programme: Programme) -> int:
    """How many messages have reached no target."""
    with programme.store.read() as ledger:
        return len(ledger.unheard())


def status(programme: Programme, now: datetime) -> Situation:
    """Whether contact is open at `now`, why not, the state of every trigger, and the next command."""
    return situation_of(programme.history(), now, programme.config)
