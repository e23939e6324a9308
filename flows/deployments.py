"""Makes the user's own Prefect deployments follow the gate. Prefect is imported only when there is work to do."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalcore.config.schema import Config
from evalcore.errors import quotable
from evalcore.jobs.publish.pause_deployments import Scheduler, align_holds

from . import context
from .schedules import CRONS

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

log = logging.getLogger(__name__)


def follow_gate(config: Config) -> None:
    """Pauses `notify.pause_deployments` while an incident blocks contact, then restores them. It never raises."""
    try:
        align_holds(config, context.now(), _connect)
    except Exception as error:
        log.warning(
            "The deployments could not be paused or restored, which the next run tries again: %s", quotable(error)
        )


@dataclass(frozen=True)
class _Prefect:
    client: "SyncPrefectClient"

    def is_paused(self, name: str) -> bool | None:
        from prefect.exceptions import ObjectNotFound

        flow, *deployment = name.split("/")
        if flow in CRONS:
            log.warning("%r is left running: without churnwatch's own runs no incident could be resumed.", name)
            return True
        try:
            return self.client.read_deployment_by_name(name).paused if len(deployment) == 1 else None
        except ObjectNotFound:
            return None

    def set_paused(self, name: str, paused: bool) -> None:
        change = self.client.pause_deployment if paused else self.client.resume_deployment
        change(self.client.read_deployment_by_name(name).id)


@contextmanager
def _connect() -> Iterator[Scheduler]:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        yield _Prefect(client)
