"""Runs the four deployments from one process, each run in a child of its own."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.client.orchestration import get_client
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from evalcore import notify
from evalcore.config import Config
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.failures import page_directly
from evalcore.rules.windows import latest_sunday, local_day, local_instant

from . import context
from .compare import monthly_comparison
from .local_server import local_server
from .runs import stopping
from .schedules import CRONS, DAILY_EVALUATION, FIRST_TRY, SUNDAY_CHECK
from .tasks import reduced
from .weekly import daily_evaluation, manual_backfill, sunday_check

_RUNS_AT_ONCE = 2  # so that a long comparison or backfill does not hold up a check
_MISSED_POLLS = 12  # after which the server counts as lost
_LOST = "The Prefect server stopped answering, so nothing is scheduled. Start `churnwatch serve` again."


class _Runner(Runner):
    def handle_sigterm(self, *args: Any, **kwargs: Any) -> None:
        stopping.set()  # a run that is ended while it starts up looks like a crash
        super().handle_sigterm(*args, **kwargs)


def serve(config: Config, *, port: int, name: str) -> None:
    """Returns after SIGINT or SIGTERM, with runs in progress cancelled and the schedules left active."""
    if not name.strip() or set(name) & set("/%&><"):
        raise UsageError(f"--name {name!r}: use letters, digits and dashes.")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    if not notify.targets(config.notify):
        _say(f"{config.notify.urls_env} names no target, so nobody will be told of a pause or a failure.")
    with _server(port), reduced():
        asyncio.run(_run(config, name))


@contextmanager
def _server(port: int) -> Iterator[None]:
    if PREFECT_API_URL.value():
        yield
        return
    _say("Starting a Prefect server.")
    with local_server(port) as url, temporary_settings({PREFECT_API_URL: url}):
        _say(f"To reach it from another shell: export PREFECT_API_URL={url}")
        yield


async def _run(config: Config, name: str) -> None:
    runner = _Runner(name, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
    if not await _answers():
        raise ChurnwatchError("The Prefect server does not answer. Start it, or unset PREFECT_API_URL.")
    async with get_client() as client:
        for flow in (daily_evaluation, sunday_check, monthly_comparison, manual_backfill):
            cron = CRONS[flow.name]
            deployment = await flow.ato_deployment(
                name,
                schedules=[Cron(cron, timezone=config.timezone, slug="churnwatch")] if cron else None,
                parameters={"config": str(config.file)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment_id = await runner.aadd_deployment(deployment)
            if flow.name in _due_at_start(config):
                await client.create_flow_run_from_deployment(deployment_id, name="catch-up")
            _say(f"{flow.name}/{name}: {f'{cron} in {config.timezone}' if cron else 'on demand'}")
    signal.signal(signal.SIGINT, runner.handle_sigterm)  # `start` does the same for SIGTERM
    _say("Serving. Stop with Ctrl-C.")
    running, watching = asyncio.create_task(runner.start()), asyncio.create_task(_until_lost(runner.query_seconds))
    await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
    if not stopping.is_set():
        page_directly(config.notify, context.now(), "serve", _LOST)
        stopping.set()
        raise ChurnwatchError(_LOST)
    await running


async def _answers() -> bool:
    async with get_client() as client:
        return await client.api_healthcheck() is None


async def _until_lost(seconds: float) -> None:
    """The runner alone would go on polling a dead server, and nobody would know."""
    missed = 0
    while missed < _MISSED_POLLS:
        await asyncio.sleep(seconds)
        missed = 0 if await _answers() else missed + 1


def _due_at_start(config: Config) -> set[str]:
    """The evaluation catches up on everything, but leaves a Sunday's own batch to the Sunday check."""
    now = context.now()
    sunday = latest_sunday(now, config.zone)
    checking = local_day(now, config.zone) == sunday and now >= local_instant(sunday, config.zone, FIRST_TRY)
    return {DAILY_EVALUATION, SUNDAY_CHECK} if checking else {DAILY_EVALUATION}


def _say(text: str) -> None:
    print(f"churnwatch: {text}", file=sys.stderr, flush=True)
