"""Pauses the user's own deployments while an incident blocks contact, and restores just those afterwards."""

import logging
from datetime import datetime

from evalcore.jobs.programme import Programme
from evalcore.rules.records.journal import DeploymentHold
from evalcore.store.database import Store

log = logging.getLogger(__name__)


def align_deployments(programme: Programme, now: datetime) -> None:
    """Pauses `notify.pause_deployments` while an incident blocks contact, and otherwise restores those it paused.

    It connects to the programme's scheduler only when there may be something to pause or restore.
    """
    if programme.scheduler is None:
        return
    to_pause, paused_by_us = _standing(programme, now)
    if not to_pause and not paused_by_us:
        return
    with programme.store.lock("deployments"), programme.scheduler() as scheduler:
        to_pause, paused_by_us = _standing(programme, now)  # another run may have had the lock first
        for name in sorted(to_pause | paused_by_us):
            is_paused = scheduler.is_paused(name)
            if is_paused is None and name in programme.config.notify.pause_deployments:
                log.warning("Prefect has no deployment %r. Check notify.pause_deployments and PREFECT_API_URL.", name)
            elif name not in to_pause:
                if is_paused:
                    scheduler.set_paused(name, False)
                paused_by_us.remove(name)
                _record(programme.store, now, paused_by_us)
            elif not is_paused:
                # Recorded first: a crash in between must not leave a deployment paused that nobody will restore.
                if name not in paused_by_us:
                    paused_by_us.add(name)
                    _record(programme.store, now, paused_by_us)
                scheduler.set_paused(name, True)


def _standing(programme: Programme, now: datetime) -> tuple[set[str], set[str]]:
    """The deployments that should be paused now, and those that churnwatch has paused."""
    with programme.store.read() as ledger:
        journal = ledger.journal()
    to_pause = programme.config.notify.pause_deployments if journal.blocking(now) else ()
    recorded = journal.latest(DeploymentHold)
    return set(to_pause), set(recorded.names if recorded else ())


def _record(store: Store, now: datetime, paused_by_us: set[str]) -> None:
    with store.write() as ledger:
        ledger.note(DeploymentHold(now, tuple(sorted(paused_by_us))))
