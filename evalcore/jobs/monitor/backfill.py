"""Freezes, checks and scores past Sundays. It only measures: no permit, incident or message."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.jobs.arguments import require_range
from evalcore.jobs.commit import page_address
from evalcore.jobs.monitor.archive import mend_outcomes
from evalcore.jobs.monitor.inputs import open_feed, read_batches
from evalcore.jobs.monitor.intake import BATCH_STANDS, PrunedBatch, measure_batch, require_own_files
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.status import stored_history
from evalcore.jobs.steps import Progress, Steps, directly, silently
from evalcore.reports.pages.names import INDEX
from evalcore.rules.batch import Events
from evalcore.rules.labels.revisions import window_of
from evalcore.rules.labels.trust import objection
from evalcore.rules.records.checks import Check
from evalcore.store.database import open_store


@dataclass(frozen=True)
class Backfill:
    checked: tuple[date, ...]  # newly recorded
    unchanged: tuple[date, ...]
    differing: dict[date, str]  # of the unchanged, those whose file is no longer what was stored
    broken: dict[date, str]  # recorded, but kept out of references and verdicts
    unread: dict[date, str]
    labels: Scored
    report: str


def backfill(
    config: Config, now: datetime, first: date, last: date, *, steps: Steps = directly, progress: Progress = silently
) -> Backfill:
    """Each Sunday commits by itself, so an interrupted run is simply repeated. An unreadable Sunday is skipped."""
    days = require_range(first, last, now, config)
    require_own_files(days[0], now, config)
    feed = open_feed(config, steps)
    events = feed.events()
    final = _beyond_the_feed(days, events, config)
    found: list[tuple[Check, bool]] = []
    unread: dict[date, str] = {}
    with ExitStack() as stack:
        store = None
        for day, delivery in zip(progress(days, "Checking"), read_batches(days, config, steps), strict=True):
            if isinstance(delivery, SourceError):
                unread[day] = str(delivery)
            else:
                store = store or stack.enter_context(open_store(config))
                try:
                    measuring = partial(measure_batch, store, delivery, day, now, config, final=day in final)
                    found.append(steps("check-batch", measuring))
                except PrunedBatch as error:
                    unread[day] = str(error)
        if store is None:
            raise SourceError(f"None of the {len(days)} Sundays could be read. {unread[days[0]]}")
        scoring = partial(score_matured, store, feed, now, config, importing=True, progress=progress)
        scored = steps("score-matured", scoring)
        mend_outcomes(store, [check.batch_date for check, new in found if not new], events, config)
        publish(store, now, config, steps, send=False, drill=True)
        return Backfill(
            checked=tuple(check.batch_date for check, new in found if new),
            unchanged=tuple(check.batch_date for check, new in found if not new),
            differing={
                c.batch_date: each.message for c, _ in found for each in c.findings if each.code == BATCH_STANDS
            },
            broken={check.batch_date: check.pauses[0].message for check, _ in found if not check.clean},
            unread=unread,
            labels=scored,
            report=page_address(INDEX, store, config),
        )


def _beyond_the_feed(days: list[date], labels: Events, config: Config) -> set[date]:
    """The scored Sundays whose events the feed has lost since."""
    history = stored_history(config)
    cards, checks = history.scorecards, filter(None, map(history.batches.get, days))
    windows = (window_of(c, cards[c.id].days, labels, history, config) for c in checks if c.id in cards)
    return {window.check.batch_date for window in windows if objection(window)}
