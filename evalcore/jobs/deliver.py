"""Delivers the outbox, at least once to every target, and calls the heartbeat."""

import logging
from datetime import datetime

from evalcore import notify
from evalcore.config import Config
from evalcore.reports.backlog import folded
from evalcore.store.database import Store

log = logging.getLogger(__name__)


def deliver(store: Store, now: datetime, config: Config) -> None:
    """Each target gets all that it has not had, as one message. What fails stays queued for the next run."""
    targets = notify.targets(config.notify)
    if not targets:
        return
    with store.lock("deliver"):
        with store.read() as ledger:
            reached = ledger.delivered()
            waiting = [(target, ledger.messages(reached.get(target.key, 0))) for target in targets]
        parcels = [(target, folded(messages, now, target.room)) for target, messages in waiting if messages]
        for (target, message), accepted in zip(parcels, notify.send(parcels), strict=True):
            if accepted:
                with store.write() as ledger:
                    ledger.add_delivery(message, target.key, now)
            else:
                log.warning("%s did not take its message. It stays queued for the next run.", target.label)


def heartbeat(store: Store, config: Config) -> None:
    """Tells whatever watches the monitor that a live run has finished, unless a pause could be told to nobody."""
    if notify.urls_of(config.notify):
        with store.read() as ledger:
            if any(message.level == "failure" for message in ledger.unheard()):
                log.warning("A pause has reached nobody, so no heartbeat is sent. Check %s.", config.notify.urls_env)
                return
    notify.ping(config.notify)
