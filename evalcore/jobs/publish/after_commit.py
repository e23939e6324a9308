"""What comes after a commit: pages, messages, drill-downs. A failure here changes no decision."""

import logging
from collections.abc import Callable
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.errors import quotable
from evalcore.jobs.publish.deliver import deliver
from evalcore.jobs.publish.report import render_drilldowns, render_pages
from evalcore.jobs.steps import Steps, directly
from evalcore.store.database import Store

log = logging.getLogger(__name__)


def publish(
    store: Store, now: datetime, config: Config, steps: Steps = directly, *, send: bool = True, drill: bool = False
) -> None:
    """The pages come first so that a message's link works, and the slow drill-downs last."""
    _attempt("render-reports", lambda: render_pages(store, now, config), steps)
    if send:
        _attempt("deliver-messages", lambda: deliver(store, now, config), steps)
    if drill:
        _attempt("drill-down", lambda: render_drilldowns(store, now, config), steps)


def _attempt(name: str, work: Callable[[], object], steps: Steps) -> None:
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
