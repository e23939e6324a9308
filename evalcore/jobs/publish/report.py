"""Keeps the pages in step with the store. A page is built when its inputs change, and written when its content does."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import islice

from evalcore.digest import digest
from evalcore.errors import ChurnwatchError, quotable
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report_pages import Page, site_of
from evalcore.reports.pages import drilldown, names
from evalcore.reports.pages.rendering import Frame, design, render, same_content
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory
from evalcore.store.files import Files
from evalcore.store.frozen import thaw_batch

log = logging.getLogger(__name__)

_FINGERPRINTS = ".fingerprints.json"  # by page, a digest of the inputs that it was last built from
_UNASKED_DRILLDOWNS = 3  # each takes 4 MB, and a year of lasting drift would have fifty


def report(programme: Programme, now: datetime) -> str:
    """Builds every page afresh, which repairs those that were deleted or damaged."""
    render_pages(programme, now, afresh=True)
    try:
        render_drilldowns(programme, now, newest=None)
    except ChurnwatchError as error:
        log.warning("The other pages are whole. %s", error)
    return page_address(programme, names.INDEX)


def render_pages(programme: Programme, now: datetime, *, afresh: bool = False) -> None:
    """One page's failure holds up no other, and is raised at the end."""
    config = programme.config
    with programme.store.lock("render"):
        site, files = site_of(programme.store, now, config), programme.store.files
        frame = Frame(config.zone, tuple(site.history.overrides(now)))
        drifted, present = _drifted(site.history), _present(files)
        damaged = {name for name in present & set(drifted) if afresh and not drilldown.is_whole(_read(files, name))}
        kept = present & set(drifted) - damaged
        known, shared = {} if afresh else _fingerprints(files), (design(), frame)
        makers: dict[str, tuple[object, Callable[[str], str]]] = {
            **{name: ((), partial(drilldown.headed, drifted[name], frame)) for name in sorted(kept)},
            **{page.name: (page.inputs, partial(_build, page, frame, afresh)) for page in site.pages(kept)},
        }
        built, failures = {}, []
        for name, (inputs, make) in makers.items():
            fingerprint = digest(repr((shared, inputs)))
            try:
                if name not in present or known.get(name) != fingerprint:
                    earlier = _read(files, name) if name in present else ""
                    if not same_content(html := make(earlier), earlier):
                        _write(files, name, html)
                built[name] = fingerprint
            except Exception as error:
                failures.append(error)
        for name in (name for name in present - kept if names.is_drilldown(name)):
            files.delete(f"{names.FOLDER}/{name}")
        if built != _fingerprints(files):
            _write(files, _FINGERPRINTS, json.dumps(built))
        if failures:
            raise failures[0]


def render_drilldowns(programme: Programme, now: datetime, newest: int | None = _UNASKED_DRILLDOWNS) -> None:
    """Makes those missing of the `newest`, and only then links them. It holds up no other run's pages meanwhile."""
    with programme.store.lock("drilldown"):
        with programme.store.read() as ledger:
            history = ledger.checks()
        frame, present = Frame(programme.config.zone, tuple(history.overrides(now))), _present(programme.store.files)
        wanted = islice(reversed(_drifted(history).items()), newest)
        missing = {name: check for name, check in wanted if name not in present}
        failures = list(_make_drilldowns(programme.store.files, missing, history, frame))
    if len(failures) < len(missing):
        render_pages(programme, now)
    if failures:
        raise ChurnwatchError(failures[0])


def _make_drilldowns(files: Files, checks: dict[str, Check], history: CheckHistory, frame: Frame) -> Iterator[str]:
    """Yields why each one that failed did."""
    for name, check in checks.items():
        columns = drilldown.moved_columns(check)
        try:
            current, *earlier = (
                thaw_batch(files, history.batches[day].data_digest, columns, head=True)
                for day in (check.batch_date, *drilldown.compared_with(check, history))
            )
            _write(files, name, drilldown.headed(check, frame, drilldown.evidently_page(check, current, earlier)))
        except Exception as error:
            yield f"The drill-down of {check.batch_date} could not be made: {quotable(error)}"


def _drifted(history: CheckHistory) -> dict[str, Check]:
    """The batches that should have a drill-down, by its name."""
    return {
        names.drilldown_page(check.batch_date, check.id): check
        for check in history.batches.values()
        if check.batch_date >= history.pruned_before
        and drilldown.moved_columns(check)
        and drilldown.compared_with(check, history)
    }


def _build(page: Page, frame: Frame, afresh: bool, earlier: str) -> str:
    return render(page.template, page.view(), frame, "" if afresh else earlier)


def _present(files: Files) -> set[str]:
    return {name.rpartition("/")[2] for name in files.names(names.FOLDER)}


def _fingerprints(files: Files) -> dict[str, str]:
    with suppress(ChurnwatchError, ValueError, TypeError):
        return dict(json.loads(_read(files, _FINGERPRINTS)))
    return {}


def _read(files: Files, name: str) -> str:
    with files.reading(f"{names.FOLDER}/{name}") as source:
        return bytes(source.read()).decode(errors="replace")


def _write(files: Files, name: str, text: str) -> None:
    with files.writing(f"{names.FOLDER}/{name}") as sink:
        sink.write(text.encode())
