"""Freezes, checks and scores past batches. It only measures: no permit, incident or message."""

from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.jobs.arguments import require_range
from evalcore.jobs.commit import page_address
from evalcore.jobs.monitor.archive import mend_outcomes
from evalcore.jobs.monitor.inputs import open_batches, open_feed
from evalcore.jobs.monitor.intake import (
    BACKFILL_LOCK,
    OnRecord,
    Prepared,
    PrunedBatch,
    on_record,
    prepare_past,
    record_past,
    require_own_files,
)
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.monitor.screening import exclusions_then, read_opt_outs
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.steps import Progress, silently
from evalcore.jobs.workers import Work, Workers, in_order, on_threads
from evalcore.reports.pages.names import INDEX
from evalcore.rules.batch import Events
from evalcore.rules.checks.exclusions import EXCLUSIONS_UNREADABLE
from evalcore.rules.checks.run import BATCH_STANDS
from evalcore.rules.contact.exclusions import Exclusions, as_at
from evalcore.rules.labels.revisions import window_of
from evalcore.rules.labels.trust import objection
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.sources.cadence import schedule_advice
from evalcore.sources.inputs import PastBatches


@dataclass(frozen=True)
class Backfill:
    """What a backfill did, by batch date."""

    checked: tuple[date, ...]  # newly recorded
    unchanged: tuple[date, ...]
    differing: dict[date, Fact]  # of the unchanged, those whose file is no longer what was stored
    broken: dict[date, Fact]  # recorded, but kept out of references and verdicts
    unread: dict[date, str]  # each with the error that says why
    exclusion_faults: tuple[Fact, ...]  # of the opt-out list and the newest batch. They would pause a live check
    labels: Scored
    report: str


def backfill(
    programme: Programme,
    now: datetime,
    first: date | None = None,
    last: date | None = None,
    *,
    progress: Progress = silently,
    pages: bool = True,
    cluster: Workers | None = None,
) -> Backfill:
    """Measures the batches from `first` to `last`, and skips any that cannot be read.

    With no `first` it takes every batch that is there, and with no `last` it goes on to the newest. Each commits by
    itself, so an interrupted run is simply repeated. Without `pages`, the caller renders them. The batches are
    read, profiled, frozen and scored on `cluster`, or else in this process, and committed here in date order.

    Raises:
        SourceError: if the labels, or all of the batches, cannot be read.
        UsageError: if no dates are given, and most of those that the source has are not the schedule's.
    """
    config = programme.config
    history = programme.history()
    batches = None
    unread: dict[date, str] = {}
    if first and last:
        days = require_range(first, last, now, config, on_record=history.batches)
        require_own_files(days[0], now, config)
    else:
        batches = open_batches(programme, None)
        present = [day for day in batches.dates() if (first or date.min) <= day <= (last or date.max)]
        days, unread = _batch_dates(present, history, now, config)
    feed = open_feed(programme, now)
    events = feed.events()
    irreplaceable = _beyond_the_feed(history, days, events, config)
    try:
        batches = batches or open_batches(programme, (days[0], days[-1]))
    except SourceError as error:
        raise SourceError(f"No batch of the range could be read. {error}") from None
    with nullcontext(cluster) if cluster else on_threads(programme) as workers:
        checks, new, skipped = _check_all(
            programme, batches, days, irreplaceable=irreplaceable, workers=workers, now=now, progress=progress
        )
    unread |= skipped
    if not checks:
        raise SourceError(f"No batch of the range could be read. {unread[days[0]]}")
    # With no cluster they are scored in turn, since scoring holds a batch whole in memory.
    scoring = partial(score_matured, programme, feed, now, importing=True, progress=progress, workers=cluster)
    scored = programme.steps("score-matured", scoring)
    unchanged = tuple(check.batch_date for check in checks if check.batch_date not in new)
    mend_outcomes(programme, unchanged, events)
    if pages:
        publish(programme, now, send=False, drill=True)
    return Backfill(
        checked=tuple(new),
        unchanged=unchanged,
        differing=_differing(checks),
        broken={check.batch_date: check.pauses[0].message for check in checks if not check.clean},
        unread=dict(sorted(unread.items())),
        exclusion_faults=_exclusion_faults(programme, checks[-1]),
        labels=scored,
        report=page_address(programme, INDEX),
    )


def _check_all(
    programme: Programme,
    batches: PastBatches,
    days: list[date],
    *,
    irreplaceable: set[date],
    workers: Workers,
    now: datetime,
    progress: Progress,
) -> tuple[list[Check], list[date], dict[date, str]]:
    """The check of each date that has one, the dates whose check is new, and why each other date was skipped."""
    checks: list[Check] = []
    new: list[date] = []
    skipped: dict[date, str] = {}
    opt_outs = exclusions_then(programme, days[-1]).opt_outs

    def preparation(known: OnRecord) -> tuple[date, Work[Prepared | Check]]:
        day = known.batch_date
        exclusions = Exclusions(opt_outs=as_at(opt_outs, programme.schedule.instant(day)) if opt_outs else None)
        read = batches.reader(day)
        return day, partial(prepare_past, read=read, known=known, exclusions=exclusions, config=programme.config)

    def commit(prepared: Prepared | Check, known: OnRecord) -> tuple[Check, bool]:
        if isinstance(prepared, Check):
            return prepared, False
        return programme.steps("check-batch", partial(record_past, programme, prepared, known, now))

    with programme.store.lock(BACKFILL_LOCK):
        with programme.store.read() as ledger:
            history = ledger.checks()
            stored = {day: on_record(ledger, history, day, irreplaceable=day in irreplaceable) for day in days}
        coming = in_order(workers, "prepare-batch", map(preparation, stored.values()), reads=True)
        for day in progress(days, "Checking"):
            try:
                check, is_new = commit(next(coming)(), stored[day])
            except (SourceError, PrunedBatch) as error:
                skipped[day] = str(error)
                continue
            checks.append(check)
            if is_new:
                new.append(day)
    return checks, new, skipped


def _batch_dates(
    present: list[date], history: History, now: datetime, config: Config
) -> tuple[list[date], dict[date, str]]:
    """Of the dates that the source has: the batch dates that have begun, and why each stray date is skipped.

    A date that is on record from an earlier schedule is a batch date.
    """
    schedule = config.schedule
    begun = [day for day in present if day <= schedule.day_of(now)]
    strays = [day for day in begun if schedule.batch_on(day) != day and day not in history.batches]
    days = sorted(set(begun) - set(strays))
    if len(strays) > len(days):
        raise UsageError(
            f"Batches are due {schedule.batch_days}, but {len(strays):,} of the {len(begun):,} dates of [batches] are "
            f"other days, such as {strays[-1]:%A} {strays[-1]}. {schedule_advice(begun)} "
            "To take only those that are due, give the first and last date."
        )
    if not days:
        raise NotDelivered("[batches] has no batch of a date that has begun. Deliver one, or correct that table.")
    return days, {day: f"It is a {day:%A}, and batches are due {schedule.batch_days}." for day in strays}


def _exclusion_faults(programme: Programme, newest: Check) -> tuple[Fact, ...]:
    """What is amiss with the opt-out list, and with a past batch's exclusion columns. A live one has had its say."""
    noted = [finding for finding in newest.findings if finding.code == EXCLUSIONS_UNREADABLE.code]
    return (*read_opt_outs(programme).failures, *(finding.message for finding in noted if finding.action == "note"))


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
