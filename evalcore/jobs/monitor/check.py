"""The check of a batch: read the batch, decide, and permit or pause."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.jobs.arguments import require_batch_date
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.intake import measure_batch, require_own_files, take_in
from evalcore.jobs.monitor.screening import read_exclusions, with_partners
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.jobs.publish.expire import expiring_pages
from evalcore.jobs.publish.summary import keep_informed
from evalcore.reports.pages.names import batch_page
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.checks import Check


@dataclass(frozen=True)
class CheckResult:
    """A check, what followed from it, and the address of its page."""

    check: Check
    situation: Situation | None  # None for a past batch, which is only measured
    report: str

    @property
    def open(self) -> bool:
        """Whether contact is open now."""
        return self.situation is not None and self.situation.open


def check(programme: Programme, now: datetime, batch_date: date | None = None) -> CheckResult:
    """Checks the current batch, and permits or pauses contact. An earlier `batch_date` is only measured."""
    config = programme.config
    current = programme.schedule.current(now)
    on_record = programme.history().batches if batch_date else ()  # a date of an earlier schedule
    day = require_batch_date(batch_date or current, now, config, on_record=on_record)
    require_own_files(day, now, config)
    live = day == current
    with expiring_pages(programme, now):
        delivery = programme.steps("read-batch", lambda: programme.sources.batch(day), reads=True)
        exclusions = read_exclusions(programme, now, programme.sources.labels) if live else None

        def decide() -> CheckResult:
            situation = None
            if exclusions is None:
                recorded, _ = measure_batch(programme, delivery, day, now)
            else:
                with with_partners(programme, exclusions, now) as shared, programme.store.write() as ledger:
                    recorded, _ = take_in(programme, ledger, delivery, day, now, live=True, exclusions=shared)
                    situation = conclude(programme, ledger, now)
            return CheckResult(recorded, situation, page_address(programme, batch_page(day)))

        result = programme.steps("decide", decide)
    publish(programme, now, send=live, drill=True)
    if live:
        heartbeat(programme, now=now)
        keep_informed(programme, now)
    return result
