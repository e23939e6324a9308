"""Keeps the stored pages from looking green after a check that could not finish."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from evalcore.errors import UsageError, quotable
from evalcore.jobs.contact.gate import read_gate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.stale_pages import mark_pages, mark_pages_of

log = logging.getLogger(__name__)


@contextmanager
def expiring_pages(programme: Programme, now: datetime) -> Iterator[None]:
    """Runs a check. If it cannot finish, the pages are brought up to date or else marked as out of date."""
    try:
        yield
    except UsageError:
        raise
    except Exception:
        _after_failure(programme, now)
        raise


def _after_failure(programme: Programme, now: datetime) -> None:
    """A page that can say that contact is not open does so. One that would stay green is marked."""
    try:
        if not read_gate(programme, now).open:
            render_pages(programme, now)
            return
    except Exception as error:
        log.debug("The pages could not be rendered: %s", quotable(error))
    try:
        with programme.store.lock("render"):
            mark_pages(programme.store.files)
    except Exception:  # on PostgreSQL, even the lock needs the ledger
        mark_pages_of(programme.config)
