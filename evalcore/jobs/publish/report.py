"""Keeps the pages in step with the store. A page is rendered when its view changes, and written when its HTML does."""

import json
import logging
from datetime import datetime
from functools import partial

from evalcore.config.schema import Drift
from evalcore.errors import ChurnwatchError, quotable
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report_pages import Page, Site, drifted_checks, load_profiles
from evalcore.jobs.publish.stale_pages import OWNER_KEY, signature
from evalcore.reports.pages import drilldown_heading, names
from evalcore.reports.pages.drift import moved_columns, movement_of
from evalcore.reports.pages.rendering import Drawings, Frame, fingerprint, render, same_content
from evalcore.rules.checks.grounds import grounds_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import PolicyChange
from evalcore.store.files import Files
from evalcore.store.frozen import thaw_batch
from evalcore.store.identity import Owner

log = logging.getLogger(__name__)

_UNASKED_DRILLDOWNS = 3  # each takes 4 MB, and a year of lasting drift would have fifty


def report(programme: Programme, now: datetime) -> str:
    """Builds every page afresh, which repairs those that were deleted or damaged. Returns the index's address."""
    render_pages(programme, now, afresh=True)
    try:
        render_drilldowns(programme, now, newest=None)
    except ChurnwatchError as error:
        log.warning("The other pages are whole. %s", error)
    return page_address(programme, names.INDEX)


def render_pages(programme: Programme, now: datetime, *, afresh: bool = False) -> None:
    """Brings the pages up to date. `afresh` trusts nothing that was rendered or drawn before.

    One page's failure holds up no other, and is raised at the end.
    """
    with programme.store.lock("render"):
        site = Site(programme, now)
        frame = Frame(programme.schedule.zone, tuple(site.history.overrides(now)))
        folder = _Folder(programme.store.files)
        renewal = _Renewal(folder, frame, now, afresh=afresh)

        explorable = _explorable(site.history, programme.config.drift)
        drilldowns = {name: check for name, check in explorable.items() if name in folder.names}
        if afresh:
            drilldowns = {
                name: check for name, check in drilldowns.items() if drilldown_heading.is_whole(folder.read(name))
            }
        renewals = [partial(renewal.head_drilldown, name, check) for name, check in drilldowns.items()]
        pages = {page.name: page for page in site.pages(drilldowns)}
        renewals += [partial(renewal.renew, page) for page in pages.values()]
        failures = []
        for renew in renewals:
            try:
                renew()
            except Exception as error:
                failures.append(error)

        renewal.finish(programme.store.owner)
        for name in sorted(folder.names):
            if names.is_of_a_check(name) and name not in drilldowns and name not in pages:
                folder.delete(name)
        if failures:
            raise failures[0]


def render_analysis(programme: Programme, now: datetime, name: str) -> None:
    """Brings the pages up to date after an analysis. Under a what-if policy, it renders only that one's page."""
    with programme.store.read() as ledger:
        recorded = ledger.journal().latest(PolicyChange)
    if recorded is None or recorded.digest == programme.config.digest:
        render_pages(programme, now)
        return
    with programme.store.lock("render"):
        site = Site(programme, now)
        frame = Frame(programme.schedule.zone, tuple(site.history.overrides(now)))
        page = next(page for page in site.pages(drilldowns=()) if page.name == name)
        _Renewal(_Folder(programme.store.files), frame, now, afresh=False).renew(page)


def render_drilldowns(programme: Programme, now: datetime, newest: int | None = _UNASKED_DRILLDOWNS) -> None:
    """Makes the missing drill-downs of the `newest` drifted batches, or of all if it is None, and then links them.

    They are slow, so they are made under a lock of their own, which holds up no other run's pages.
    """
    files, failures = programme.store.files, []
    with programme.store.lock("drilldown"):
        with programme.store.read() as ledger:
            history = ledger.checks()
        frame = Frame(programme.schedule.zone, tuple(history.overrides(now)))
        folder = _Folder(files)
        wanted = list(reversed(_explorable(history, programme.config.drift).items()))[:newest]
        missing = {name: check for name, check in wanted if name not in folder.names}
        for name, check in missing.items():
            try:
                folder.write(
                    name, drilldown_heading.headed(check, frame, _evidently_page(programme, check, history), now)
                )
            except Exception as error:
                failures.append(f"The drill-down of {check.batch_date} could not be made: {quotable(error)}")
    if len(failures) < len(missing):
        render_pages(programme, now)
    if failures:
        raise ChurnwatchError(failures[0])


def _evidently_page(programme: Programme, check: Check, history: CheckHistory) -> str:
    """Each column is shown against those of its own check's batches that still have their rows."""
    from evalcore.reports.pages.drilldown import evidently_page  # it imports pandas, which no other page needs

    grounds = grounds_of(check, history, programme.config.drift)
    profiles = load_profiles(programme.store, grounds)
    against: dict[str, list[Check]] = {}
    for drift in moved_columns(check):
        left_out = movement_of(drift, check, profiles).left_out
        kept = drilldown_heading.with_rows(drift, check, grounds, history)
        if kept and len(against) < drilldown_heading.COLUMNS:
            against[drift.column] = [other for other in kept if other.batch_date not in left_out] or kept
    digests = {check.data_digest, *(other.data_digest for others in against.values() for other in others)}
    batches = {digest: thaw_batch(programme.store.files, digest, list(against), head=True) for digest in digests}
    earlier = {
        column: {other.batch_date: batches[other.data_digest] for other in others} for column, others in against.items()
    }
    return evidently_page(check, batches[check.data_digest], earlier)


def _explorable(history: CheckHistory, limits: Drift) -> dict[str, Check]:
    """The checks that should have a drill-down, by its name."""
    checks = {}
    for check in drifted_checks(history):
        if check.batch_date >= history.pruned_before:
            grounds = grounds_of(check, history, limits)
            if any(drilldown_heading.with_rows(drift, check, grounds, history) for drift in moved_columns(check)):
                checks[names.drilldown_page(check.batch_date, check.id)] = check
    return checks


class _Folder:
    """The folder of pages. `names` are the files that it held when this was made."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.names = {path.rpartition("/")[2] for path in files.names(names.FOLDER)}

    def read(self, name: str) -> str:
        """A file's text; empty if it was not there."""
        if name not in self.names:
            return ""
        with self._files.reading(f"{names.FOLDER}/{name}") as source:
            return bytes(source.read()).decode(errors="replace")

    def read_cache(self, name: str) -> dict[str, str]:
        """A JSON object of texts. One that is absent or damaged is empty, as all of it can be made again."""
        try:
            return dict(json.loads(self.read(name)))
        except (ChurnwatchError, ValueError, TypeError):
            return {}

    def write(self, name: str, text: str) -> None:
        with self._files.writing(f"{names.FOLDER}/{name}") as sink:
            sink.write(text.encode())

    def delete(self, name: str) -> None:
        self._files.delete(f"{names.FOLDER}/{name}")


class _Renewal:
    """One pass over the pages. It skips each page whose fingerprint is the one that it was last rendered from."""

    def __init__(self, folder: _Folder, frame: Frame, now: datetime, *, afresh: bool) -> None:
        self._folder, self._frame, self._now, self._afresh = folder, frame, now, afresh
        self._recorded = folder.read_cache(names.FINGERPRINTS)
        self._current: dict[str, str] = {}  # the fingerprints of the pages that are now up to date
        self._chart_caches: set[str] = set()  # of the pages that the store should have

    def renew(self, page: Page) -> None:
        """Renders a page again if its content has changed, drawing only the charts that it did not have."""
        chart_cache = names.chart_cache(page.name)
        self._chart_caches.add(chart_cache)
        content = page.content()
        key = fingerprint(self._frame, page.key_of(content))
        if self._is_stale(page.name, key):
            cached = self._folder.read_cache(chart_cache)
            drawings = Drawings({} if self._afresh else cached)
            html = render(page.template, page.view_of(content), self._frame, now=self._now, drawings=drawings)
            self._replace(page.name, self._folder.read(page.name), html)
            if drawings.used != cached:
                self._folder.write(chart_cache, json.dumps(drawings.used))
        self._current[page.name] = key

    def head_drilldown(self, name: str, check: Check) -> None:
        """Renews the heading of a drill-down, which shows the overrides. Evidently's part never changes."""
        key = fingerprint(self._frame, check)
        if self._is_stale(name, key):
            earlier = self._folder.read(name)
            self._replace(name, earlier, drilldown_heading.headed(check, self._frame, earlier, self._now))
        self._current[name] = key

    def finish(self, owner: Owner | None) -> None:
        """Records the fingerprints and whose they are, and deletes the charts of pages that the store no longer has."""
        if owner:
            self._current[OWNER_KEY] = signature(owner)
        if self._current != self._recorded:
            self._folder.write(names.FINGERPRINTS, json.dumps(self._current))
        for name in sorted(self._folder.names - self._chart_caches):
            if names.is_chart_cache(name):
                self._folder.delete(name)

    def _is_stale(self, name: str, key: str) -> bool:
        return self._afresh or name not in self._folder.names or self._recorded.get(name) != key

    def _replace(self, name: str, earlier: str, html: str) -> None:
        if not same_content(html, earlier):
            self._folder.write(name, html)
