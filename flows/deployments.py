"""Makes the user's own Prefect deployments follow the gate. Prefect is imported only when there is work to do."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalcore.jobs.programme import Scheduler

from .schedules import FLOWS

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Prefect:
    client: "SyncPrefectClient"

    def is_paused(self, name: str) -> bool | None:
        """None for an unknown name. Our own flows count as paused already, so that they are left alone."""
        from prefect.exceptions import ObjectNotFound

        flow, *deployment = name.split("/")
        if flow in FLOWS:
            log.warning("%r is left running: without churnwatch's own runs no incident could be resumed.", name)
            return True
        if len(deployment) != 1:
            return None
        try:
            return self.client.read_deployment_by_name(name).paused
        except ObjectNotFound:
            return None

    def set_paused(self, name: str, paused: bool) -> None:
        """Pauses or restores a deployment."""
        change = self.client.pause_deployment if paused else self.client.resume_deployment
        change(self.client.read_deployment_by_name(name).id)


@contextmanager
def prefect_scheduler() -> Iterator[Scheduler]:
    """The deployments of the Prefect server that the environment names."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        yield _Prefect(client)
