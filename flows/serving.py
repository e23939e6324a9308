"""Runs the four deployments from one process, each run in a child of its own, and the console in a thread."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from prefect.client.orchestration import get_client
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from evalcore import notify
from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.programme import Programme, Scheduler
from evalcore.jobs.publish.failures import page_directly, resolve_direct_page
from evalcore.rules.schedule import Schedule

from . import context
from .compare import monthly_comparison
from .deployments import prefect_scheduler
from .local_server import local_server
from .runs import stopping
from .schedules import DAILY_EVALUATION, FIRST_TRY, SUNDAY_CHECK, crons_of
from .tasks import reduced
from .web.server import CannotListen, Console
from .weekly import daily_evaluation, manual_backfill, sunday_check

_RUNS_AT_ONCE = 2  # so that a long comparison or backfill does not delay a check
_SILENT_POLLS = 12  # polling intervals with no answer, after which the server counts as lost: two minutes by default
_WIND_DOWN_SECONDS = 45  # how long the runner may take to end its runs without a server
_SERVE = "serve"  # stands for a flow in messages
_LOST = "The Prefect server stopped answering, so nothing is scheduled. Start `churnwatch serve` again."


@dataclass(frozen=True)
class ConsolePlace:
    """Where the console listens."""

    host: str
    port: int
    allowed_hosts: list[str]
    required: bool  # otherwise the schedules run without it if the port is taken, as by another programme's `serve`


class _ServerLost(ChurnwatchError):
    """Raised once people have been paged about it."""


class _Runner(Runner):
    def handle_sigterm(self, *args: Any, **kwargs: Any) -> None:
        stopping.set()  # a run that is ended while it starts up looks like a crash
        super().handle_sigterm(*args, **kwargs)


def serve(config: Config, *, port: int, name: str, console: ConsolePlace | None = None) -> None:
    """Returns after SIGINT or SIGTERM, with runs in progress cancelled and the schedules left active.

    It pages and raises if the store or the Prefect server is not there, or the server falls silent.
    """
    if not name.strip() or set(name) & set("/%&><"):
        raise UsageError(f"--name {name!r}: use letters, digits and dashes.")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    if not notify.targets(config.notify):
        _say(f"{config.notify.urls_env} names no target, so nobody will be told of a pause or a failure.")
    try:
        with reduced():
            with Programme(config) as programme:
                programme.require_store()
            with _server(port) as stop_server, _console(config, console):
                asyncio.run(_run(config, name, stop_server))
    except (UsageError, _ServerLost):
        raise
    except ChurnwatchError as error:
        page_directly(config, context.now(), flow=_SERVE, reason=str(error))
        raise


@contextmanager
def _server(port: int) -> Iterator[Callable[[], None]]:
    """Starts a server unless one is configured. Yields a function that stops a server which was started here."""
    with ExitStack() as own_server:
        if PREFECT_API_URL.value():
            yield own_server.close
            return
        _say("Starting a Prefect server.")
        url = own_server.enter_context(local_server(port))
        with temporary_settings({PREFECT_API_URL: url}):
            _say(f"To reach it from another shell: export PREFECT_API_URL={url}")
            yield own_server.close


@contextmanager
def _console(config: Config, place: ConsolePlace | None) -> Iterator[None]:
    """Runs the console for as long as the block."""
    api_url = PREFECT_API_URL.value()

    @contextmanager
    def scheduler() -> Iterator[Scheduler]:
        with temporary_settings({PREFECT_API_URL: api_url}), prefect_scheduler() as prefect:  # settings are by thread
            yield prefect

    with ExitStack() as running:
        if place:
            try:
                console = Console(
                    [config], host=place.host, port=place.port, allowed_hosts=place.allowed_hosts, scheduler=scheduler
                )
            except CannotListen as error:
                if place.required:
                    raise
                _say(f"{error} The schedules run without it. Give --console-port another port.")
            else:
                running.enter_context(console.in_background())
                _say(f"The console is at {console.address}")
        yield


async def _run(config: Config, name: str, stop_server: Callable[[], None]) -> None:
    runner = _Runner(name, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
    patience = _SILENT_POLLS * runner.query_seconds
    if not await _answers(within=patience):
        raise ChurnwatchError("The Prefect server does not answer. Start it, or unset PREFECT_API_URL.")
    running = asyncio.create_task(_schedule_and_run(runner, config, name))
    watching = asyncio.create_task(_until_silent(patience, every=runner.query_seconds))
    await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
    if stopping.is_set():
        await running
        return
    if running.done():
        running.result()  # raises what ended it
    page_directly(config, context.now(), flow=_SERVE, reason=_LOST)
    stopping.set()
    stop_server()
    _exit_soon()
    raise _ServerLost(_LOST)


async def _schedule_and_run(runner: Runner, config: Config, name: str) -> None:
    async with get_client() as client:
        for flow in (daily_evaluation, sunday_check, monthly_comparison, manual_backfill):
            cron = crons_of(config.schedule)[flow.name]
            deployment = await flow.ato_deployment(
                name,
                schedules=[Cron(cron, timezone=config.timezone, slug="churnwatch")] if cron else None,
                parameters={"config": str(config.file)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment_id = await runner.aadd_deployment(deployment)
            if flow.name in _due_at_start(config.schedule):
                await client.create_flow_run_from_deployment(deployment_id, name="catch-up")
            when = f"{cron} in {config.timezone}" if cron else "on demand"
            _say(f"{flow.name}/{name}: {when}")
    await asyncio.to_thread(resolve_direct_page, config, context.now(), _SERVE)
    signal.signal(signal.SIGINT, runner.handle_sigterm)  # `start` does the same for SIGTERM
    _say("Serving. Stop with Ctrl-C.")
    await runner.start()


async def _answers(*, within: float) -> bool:
    """Prefect's client would retry a hung server for minutes, so the limit in seconds covers the whole call."""
    try:
        async with asyncio.timeout(within), get_client() as client:
            return await client.api_healthcheck() is None
    except TimeoutError:
        return False


async def _until_silent(patience: float, *, every: float) -> None:
    """Returns once the server has not answered for `patience` seconds. The runner alone would poll it for ever."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        if await _answers(within=deadline - time.monotonic()):
            deadline = time.monotonic() + patience
        await asyncio.sleep(min(every, deadline - time.monotonic()))


def _exit_soon() -> None:
    """The runner reports to the server as it stops, and a hung one would keep this process from being restarted."""

    def give_up() -> None:
        _say(_LOST)
        os._exit(_ServerLost.exit_code)

    timer = threading.Timer(_WIND_DOWN_SECONDS, give_up)
    timer.daemon = True
    timer.start()


def _due_at_start(schedule: Schedule) -> set[str]:
    """The flows to run at once. The evaluation catches up on everything but a batch that is due today."""
    now = context.now()
    batch_date = schedule.current(now)
    if schedule.day_of(now) == batch_date and now >= schedule.instant(batch_date, FIRST_TRY):
        return {DAILY_EVALUATION, SUNDAY_CHECK}
    return {DAILY_EVALUATION}


def _say(text: str) -> None:
    print(f"churnwatch: {text}", file=sys.stderr, flush=True)
