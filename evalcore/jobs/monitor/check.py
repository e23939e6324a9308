"""The Sunday check: read the batch, decide, and permit or pause."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.jobs.arguments import require_batch_date
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.intake import require_own_files, take_in
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.reports.pages.names import batch_page
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.checks import Check


@dataclass(frozen=True)
class CheckResult:
    check: Check
    situation: Situation | None  # None for a past Sunday, which is only measured
    report: str

    @property
    def open(self) -> bool:
        return self.situation is not None and self.situation.open


def check(programme: Programme, now: datetime, batch_date: date | None = None) -> CheckResult:
    config = programme.config
    current = programme.schedule.current(now)
    day = require_batch_date(batch_date or current, now, config)
    require_own_files(day, now, config)
    delivery = programme.steps("read-batch", lambda: programme.sources.batch(day), reads=True)

    def decide() -> CheckResult:
        with programme.store.write() as ledger:
            recorded, _ = take_in(programme, ledger, delivery, day, now, live=day == current)
            situation = conclude(programme, ledger, now) if day == current else None
        return CheckResult(recorded, situation, page_address(programme, batch_page(day)))

    result = programme.steps("decide", decide)
    publish(programme, now, send=day == current, drill=True)
    if day == current:
        heartbeat(programme, now=now)
    return result
