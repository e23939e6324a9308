"""What this policy would have done on past data. It runs in a scratch store, and only its summary is kept."""

from dataclasses import replace
from datetime import date, datetime

from evalcore.errors import SourceError
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.analyses.stand_ins import untimed_opt_outs
from evalcore.jobs.arguments import require_range
from evalcore.jobs.commit import conclude
from evalcore.jobs.monitor.inputs import Feed, open_feed, read_batches
from evalcore.jobs.monitor.intake import require_own_files, take_in
from evalcore.jobs.monitor.scoring import score_matured
from evalcore.jobs.monitor.weighing import arms_to_weigh
from evalcore.jobs.programme import Programme
from evalcore.jobs.steps import Progress, silently
from evalcore.reports.pages.names import REPLAY
from evalcore.rules.batch import Delivery
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.incidents.replay import stand_in_approval, stand_in_resumes, summarise
from evalcore.rules.records.analyses import Replay
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.stand_ins import stand_ins_from
from evalcore.store.database import scratch_store


def replay(
    programme: Programme, now: datetime, first: date, last: date, *, progress: Progress = silently
) -> Reported[Replay]:
    """A stand-in approves each new version, and resumes each incident on the first day that its evidence allows."""
    config = programme.config
    batch_dates = require_range(first, last, now, config)
    require_own_files(batch_dates[0], now, config)
    feed = open_feed(programme, now)
    events, arms, labels = feed.events(), _real_arms(programme, batch_dates), config.labels
    through = feed.believed_through(now, config.zone)
    days = {
        batch_date + DAY * wait for batch_date in batch_dates for wait in (0, labels.early_days, labels.horizon_days)
    }
    batches, unread = read_batches(programme, batch_dates), []
    opt_outs = untimed_opt_outs(programme)
    with scratch_store() as store:
        scratch = Programme(config, sources=programme.sources, store=store)
        for day in progress(sorted(day for day in days if day <= programme.schedule.day_of(now)), "Replaying"):
            moment = programme.schedule.instant(day)
            known = Feed(min(through, day - DAY), None, lambda: events)
            score_matured(scratch, known, moment, assigned=arms)
            delivery = next(batches) if day in batch_dates else None
            if isinstance(delivery, SourceError):
                unread.append(delivery)
                delivery = None
            if delivery and opt_outs:
                stand_ins = stand_ins_from(delivery.batch, config.contact.cap, opt_outs)
                delivery = replace(delivery, batch=stand_ins.added_to(delivery.batch))
            _live_day(scratch, delivery, day, moment)
        result = summarise(scratch.history(), batch_dates, now, config)
    if len(unread) == len(batch_dates):
        raise SourceError(f"No batch of the range could be read. {unread[0]}")
    return keep(programme, result, REPLAY, now)


def _live_day(programme: Programme, delivery: Delivery | None, day: date, moment: datetime) -> None:
    with programme.store.write() as ledger:
        if delivery is not None:
            ledger.note(
                *stand_in_approval(ledger.journal(), delivery.versions, moment, programme.config.contact.threshold)
            )
            take_in(programme, ledger, replace(delivery, delivered_at=None), day, moment, live=True)
        situation = conclude(programme, ledger, moment)
        resumes = stand_in_resumes(situation)
        if resumes:
            conclude(programme, ledger, moment, *resumes)


def _real_arms(programme: Programme, batch_dates: list[date]) -> Assignments:
    """The labels were shaped by the contacts that really happened, not by the replay's lists."""
    config = programme.config
    with programme.store.read() as ledger:
        history, newcomers = ledger.checks(), ledger.newcomers()
    real = arms_to_weigh(config, history, newcomers).of_no_check()
    imported = {batch_date for batch_date in batch_dates if config.batches.listed and batch_date < history.live_from}
    return replace(real, unrandomised=real.unrandomised | imported)
