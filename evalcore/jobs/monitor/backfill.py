"""Freezes, checks and scores past batches. It only measures: no permit, incident or message."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.jobs.arguments import require_range
from evalcore.jobs.commit import page_address
from evalcore.jobs.monitor.archive import mend_outcomes
from evalcore.jobs.monitor.inputs import open_feed, read_batches
from evalcore.jobs.monitor.intake import PrunedBatch, measure_batch, require_own_files
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.steps import Progress, silently
from evalcore.reports.pages.names import INDEX
from evalcore.rules.batch import Events
from evalcore.rules.checks.run import BATCH_STANDS
from evalcore.rules.labels.revisions import window_of
from evalcore.rules.labels.trust import objection
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History


@dataclass(frozen=True)
class Backfill:
    """What a backfill did, by batch date."""

    checked: tuple[date, ...]  # newly recorded
    unchanged: tuple[date, ...]
    differing: dict[date, Fact]  # of the unchanged, those whose file is no longer what was stored
    broken: dict[date, Fact]  # recorded, but kept out of references and verdicts
    unread: dict[date, str]  # each with the error that says why
    labels: Scored
    report: str


def backfill(
    programme: Programme, now: datetime, first: date, last: date, *, progress: Progress = silently
) -> Backfill:
    """Measures the batches from `first` to `last`, and skips any that cannot be read.

    Each commits by itself, so an interrupted run is simply repeated.

    Raises:
        SourceError: if the labels, or all of the batches, cannot be read.
    """
    config = programme.config
    days = require_range(first, last, now, config)
    require_own_files(days[0], now, config)
    history = programme.history()
    feed = open_feed(programme)
    events = feed.events()
    irreplaceable = _beyond_the_feed(history, days, events, config)
    checks: list[Check] = []
    new: list[date] = []
    unread: dict[date, str] = {}
    for day, delivery in zip(progress(days, "Checking"), read_batches(programme, days), strict=True):
        if isinstance(delivery, SourceError):
            unread[day] = str(delivery)
            continue
        measuring = partial(measure_batch, programme, delivery, day, now, irreplaceable=day in irreplaceable)
        try:
            check, is_new = programme.steps("check-batch", measuring)
        except PrunedBatch as error:
            unread[day] = str(error)
            continue
        checks.append(check)
        if is_new:
            new.append(day)
    if len(unread) == len(days):
        raise SourceError(f"No Sunday of the range could be read. {unread[days[0]]}")
    scoring = partial(score_matured, programme, feed, now, importing=True, progress=progress)
    scored = programme.steps("score-matured", scoring)
    unchanged = tuple(check.batch_date for check in checks if check.batch_date not in new)
    mend_outcomes(programme, unchanged, events)
    publish(programme, now, send=False, drill=True)
    return Backfill(
        checked=tuple(new),
        unchanged=unchanged,
        differing=_differing(checks),
        broken={check.batch_date: check.pauses[0].message for check in checks if not check.clean},
        unread=unread,
        labels=scored,
        report=page_address(programme, INDEX),
    )


def _differing(checks: list[Check]) -> dict[date, Fact]:
    """The batches that stand as stored although their file has changed, and why."""
    differing = {}
    for check in checks:
        for finding in check.findings:
            if finding.code == BATCH_STANDS.code:
                differing[check.batch_date] = finding.message
    return differing


def _beyond_the_feed(history: History, days: list[date], labels: Events, config: Config) -> set[date]:
    """The scored batches whose events the feed has lost since. A new file for one of them could not be scored."""
    beyond = set()
    for day in days:
        check = history.batches.get(day)
        card = history.scorecards.get(check.id) if check else None
        if check and card and objection(window_of(check, card.days, labels, history, config)):
            beyond.add(day)
    return beyond
