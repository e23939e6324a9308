"""Pauses the user's own deployments while an incident blocks contact, and restores just those afterwards."""

import logging
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.jobs.programme import Programme
from evalcore.rules.records.journal import DeploymentHold
from evalcore.store.database import Store

log = logging.getLogger(__name__)


def align_holds(programme: Programme, now: datetime) -> None:
    """Connects to the programme's scheduler only when a deployment is to be paused, or is held."""
    config, connect = programme.config, programme.scheduler
    if connect is None or not any(_wanted_and_held(programme.store, now, config)):
        return
    with programme.store.lock("deployments"), connect() as scheduler:
        wanted, held = _wanted_and_held(programme.store, now, config)
        for name in sorted(wanted | held):
            paused = scheduler.is_paused(name)
            if paused is None and name in config.notify.pause_deployments:
                log.warning("Prefect has no deployment %r. Check notify.pause_deployments and PREFECT_API_URL.", name)
            elif name not in wanted:
                if paused:
                    scheduler.set_paused(name, False)
                held = _hold(programme.store, now, held - {name})
            elif not paused:
                # Noted first: a crash in between must not leave a deployment paused that nobody will restore.
                held = held if name in held else _hold(programme.store, now, held | {name})
                scheduler.set_paused(name, True)


def _wanted_and_held(store: Store, now: datetime, config: Config) -> tuple[set[str], set[str]]:
    with store.read() as ledger:
        journal = ledger.journal()
    hold = journal.latest(DeploymentHold)
    return set(config.notify.pause_deployments if journal.blocking(now) else ()), set(hold.names if hold else ())


def _hold(store: Store, now: datetime, names: set[str]) -> set[str]:
    with store.write() as ledger:
        ledger.note(DeploymentHold(now, tuple(sorted(names))))
    return names
