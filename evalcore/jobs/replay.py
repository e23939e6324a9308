"""What this policy would have done on past data. It runs in a scratch store, and only its summary is kept."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np

from evalcore.config import Config
from evalcore.errors import SourceError
from evalcore.jobs.analysis import Reported, keep
from evalcore.jobs.arguments import require_range
from evalcore.jobs.commit import conclude
from evalcore.jobs.inputs import Feed, open_feed, read_batches
from evalcore.jobs.intake import require_own_files, take_in
from evalcore.jobs.scoring import score_matured
from evalcore.jobs.steps import Progress, directly, silently
from evalcore.reports.names import REPLAY
from evalcore.rules.batch import Delivery
from evalcore.rules.holdout import Assignments, assignments
from evalcore.rules.records.analyses import Replay
from evalcore.rules.records.programme import Programme
from evalcore.rules.replaying import stand_in_approval, stand_in_resumes, summarise
from evalcore.rules.windows import DAY, local_day, local_instant
from evalcore.store.database import Store, open_store, read_store, scratch_store


def replay(
    config: Config, now: datetime, first: date, last: date, *, progress: Progress = silently
) -> Reported[Replay]:
    """A stand-in approves each new version, and resumes each incident on the first day that its evidence allows."""
    sundays = require_range(first, last, now, config)
    require_own_files(sundays[0], now, config)
    feed = open_feed(config, directly)
    events, arms, labels = feed.events(), _real_arms(sundays, config), config.labels
    through = feed.believed_through(now, config.zone)
    days = {sunday + DAY * wait for sunday in sundays for wait in (0, labels.early_days, labels.horizon_days)}
    batches, unread = read_batches(sundays, config), []
    with scratch_store() as scratch:
        for day in progress(sorted(day for day in days if day <= local_day(now, config.zone)), "Replaying"):
            moment = local_instant(day, config.zone)
            known = Feed(min(through, day - DAY), None, lambda: events)
            score_matured(scratch, known, moment, config, assigned=arms)
            delivery = next(batches) if day in sundays else None
            if isinstance(delivery, SourceError):
                unread.append(delivery)
                delivery = None
            _live_day(scratch, delivery, day, moment, config)
        with scratch.read() as ledger:
            result = summarise(ledger.programme(), sundays, now, config)
    if len(unread) == len(sundays):
        raise SourceError(f"None of the {len(sundays)} Sundays could be read. {unread[0]}")
    with open_store(config) as store:
        return keep(store, result, REPLAY, now, config)


def _live_day(scratch: Store, delivery: Delivery | None, day: date, moment: datetime, config: Config) -> None:
    with scratch.write() as ledger:
        if delivery is not None:
            ledger.note(*stand_in_approval(ledger.journal(), delivery.versions, moment, config))
            take_in(scratch, ledger, replace(delivery, delivered_at=None), day, moment, config, live=True)
        situation = conclude(scratch, ledger, moment, config)
        if resumes := stand_in_resumes(situation):
            conclude(scratch, ledger, moment, config, *resumes)


def _real_arms(sundays: list[date], config: Config) -> Assignments:
    """The labels were shaped by the contacts that really happened, not by the replay's lists."""
    programme, listings = Programme(), {}
    with read_store(config) as store:
        if store:
            with store.read() as ledger:
                programme, listings = ledger.all_weeks(), ledger.released_listings()
    real = assignments(programme, listings)
    imported = {sunday for sunday in sundays if config.batches.listed and sunday < programme.live_from}
    return replace(real, check_ids=np.zeros_like(real.check_ids), unrandomised=real.unrandomised | imported)
