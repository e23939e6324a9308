"""What every flow does around its job: the summary, the zone check, and a page when it fails or crashes.

@monitored
def some_flow(config: str | None = None) -> Summary:
    return supervise(config, lambda programme, now: Summary(...))
"""

import textwrap
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Flow, State
from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext

from evalcore.config.file import config_path, load_config
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import follow_gate
from evalcore.jobs.publish.failures import (
    page_directly,
    record_failure,
    record_recovery,
    resolve_direct_page,
)

from . import context
from .deployments import prefect_scheduler
from .schedules import MANUAL_BACKFILL
from .tasks import as_tasks, reduced

P = ParamSpec("P")
R = TypeVar("R")

stopping = threading.Event()  # set in a process that is ending its runs on purpose

_LONGEST_HOURS = 12
_INTERRUPTED = "Execution was aborted by an interrupt signal."  # how Prefect words Ctrl-C
_CRASHED = "Its process was killed or crashed. Look for a restart or a lack of memory."


@dataclass(frozen=True)
class Summary:
    """A run's result and its artifact. Prefect keeps it, so it holds no customer's data."""

    headline: str
    lines: tuple[str, ...] = ()
    report: str | None = None
    done: bool = True  # False while the run's work still waits for something, which is no recovery


def monitored(function: Callable[P, R]) -> Flow[P, R]:
    """A flow named after `function`, which takes the config's path as `config`."""
    return Flow(
        function,
        persist_result=False,
        log_prints=False,
        timeout_seconds=_LONGEST_HOURS * 3600,
        on_failure=[_page],
        on_crashed=[_page],
    )


def supervise(config: str | None, work: Callable[[Programme, datetime], Summary]) -> Summary:
    """The body of a monitored flow: runs `work` on the config's programme, and clears the flow's earlier failure."""
    with reduced(), Programme(load_config(config), steps=as_tasks, scheduler=prefect_scheduler) as programme:
        name = _flow().name
        programme.require_store()
        summary = work(programme, context.now())
        create_markdown_artifact(_markdown(summary), key=name)
        if name == MANUAL_BACKFILL:
            resolve_direct_page(programme.config, context.now(), name)
        else:
            follow_gate(programme, context.now())
            _require_zone(programme.config.timezone)
            if summary.done:
                record_recovery(programme, context.now(), name)
        return summary


def on_schedule() -> bool:
    """Whether a schedule started this run, and not a person."""
    run = _context().flow_run
    return run is not None and run.auto_scheduled


def _markdown(summary: Summary) -> str:
    """The lines are indented as code, so that nothing in them is read as markup."""
    lines = list(summary.lines)
    if summary.report:
        lines.append(f"Report: {summary.report}")
    text = textwrap.indent("\n".join(lines), "    ")
    return f"## {summary.headline}\n\n{text}"


def _context() -> FlowRunContext:
    current = FlowRunContext.get()
    assert current is not None
    return current


def _flow() -> Flow[..., Any]:
    flow = _context().flow
    assert flow is not None
    return flow


def _require_zone(timezone: str) -> None:
    """Raises if the run's schedule is in another zone. The work goes by the config's zone, so it is done first."""
    run = _context().flow_run
    if run is None or run.deployment_id is None:
        return
    for deployed in get_client(sync_client=True).read_deployment_schedules(run.deployment_id):
        scheduled_in = getattr(deployed.schedule, "timezone", None) or "UTC"
        if deployed.active and scheduled_in != timezone:
            raise UsageError(
                f"Its schedule is in {scheduled_in}, and the config's timezone is {timezone}. "
                "Restart `churnwatch serve`, or run `prefect deploy --all` again."
            )


def _page(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """Runs in the flow's process or, when that is dead, in the one that started it."""
    if state.is_crashed() and (stopping.is_set() or state.message == _INTERRUPTED):
        return
    reason = _CRASHED if state.is_crashed() else _reason(state)
    with reduced():
        given = flow_run.parameters.get("config")
        try:
            config = load_config(given)
        except ChurnwatchError:
            page_directly(config_path(given), context.now(), flow=flow.name, reason=reason)
            return
        if flow.name == MANUAL_BACKFILL:  # recording it would apply the triggers, and a backfill only measures
            page_directly(config, context.now(), flow=flow.name, reason=reason)
        else:
            with Programme(config, steps=_outside_tasks, scheduler=prefect_scheduler) as programme:
                record_failure(programme, context.now(), flow.name, reason)


def _reason(state: State[Any]) -> str:
    """The text of one of our errors, without the prefix and type that Prefect puts before it."""
    message = state.message or "No reason was given."
    thrown = message.removeprefix("Flow run encountered an exception: ")
    return message if thrown == message else thrown.partition(": ")[2]


def _outside_tasks(name: str, work: Callable[[], R], *, reads: bool = False) -> R:
    """A hook may have no flow run around it for a task to belong to."""
    return cast(R, None) if context.skipped(name) else work()
