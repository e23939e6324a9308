"""Keeps the stored pages from looking green after a check that could not finish."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from evalcore.errors import UsageError, quotable
from evalcore.jobs.contact.gate import read_gate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import render_pages
from evalcore.reports.pages import names
from evalcore.store.files import Files

log = logging.getLogger(__name__)

_VALID_UNTIL = re.compile(rb'(<p [^>]*id="expiry"[^>]* data-until=")\d+')  # as templates/expiry.html writes it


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
            _expire(programme.store.files)
    except Exception as error:
        log.warning("The stored pages could not be marked as out of date: %s", quotable(error))


def _expire(files: Files) -> None:
    """Marks the pages that tell the state, without reading the ledger. The next run renders them again."""
    stored = [path.rpartition("/")[2] for path in files.names(names.FOLDER)]
    telling = [name for name in stored if name == names.INDEX or re.fullmatch(r"incident-\d+\.html", name)]
    if names.FINGERPRINTS in stored:
        fingerprints = json.loads(_read(files, names.FINGERPRINTS))
        kept = {name: fingerprint for name, fingerprint in fingerprints.items() if name not in telling}
        _write(files, names.FINGERPRINTS, json.dumps(kept).encode())
    for name in telling:
        _write(files, name, _VALID_UNTIL.sub(rb"\g<1>0", _read(files, name), count=1))


def _read(files: Files, name: str) -> bytes:
    with files.reading(f"{names.FOLDER}/{name}") as source:
        return bytes(source.read())


def _write(files: Files, name: str, content: bytes) -> None:
    with files.writing(f"{names.FOLDER}/{name}") as sink:
        sink.write(content)
