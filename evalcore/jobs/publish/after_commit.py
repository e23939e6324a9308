"""What comes after a commit: pages, messages, drill-downs. A failure here changes no decision."""

import logging
from collections.abc import Callable
from datetime import datetime

from evalcore.errors import quotable
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.deliver import send_waiting
from evalcore.jobs.publish.pause_deployments import align_deployments
from evalcore.jobs.publish.report import render_analysis, render_drilldowns, render_pages
from evalcore.jobs.steps import Steps, directly

log = logging.getLogger(__name__)


def publish(programme: Programme, now: datetime, *, send: bool = True, drill: bool = False) -> None:
    """Renders the pages, first so that a message's link works. With `send` it tells people and the scheduler.

    With `drill` it also makes the slow drill-downs, last.
    """
    _attempt(programme.steps, "render-reports", lambda: render_pages(programme, now))
    if send:
        tell(programme, now)
    if drill:
        _attempt(programme.steps, "drill-down", lambda: render_drilldowns(programme, now))


def publish_analysis(programme: Programme, now: datetime, page: str) -> None:
    """Renders an analysis's page, and the others unless the analysis ran under a what-if policy."""
    _attempt(programme.steps, "render-reports", lambda: render_analysis(programme, now, page))


def tell(programme: Programme, now: datetime) -> None:
    """Sends the waiting messages, and makes the user's own deployments follow the gate."""
    _attempt(programme.steps, "deliver-messages", lambda: send_waiting(programme, now))
    follow_gate(programme, now)


def follow_gate(programme: Programme, now: datetime) -> None:
    """Pauses or restores the user's own deployments. A failure is logged, and never raised."""
    _attempt(directly, "pause-deployments", lambda: align_deployments(programme, now))


def _attempt(steps: Steps, name: str, work: Callable[[], object]) -> None:
    def guarded() -> None:
        try:
            work()
        except Exception as error:
            log.warning(
                "The decision stands, but the step %s failed and will be tried on the next run: %s",
                name,
                quotable(error),
            )

    steps(name, guarded)
