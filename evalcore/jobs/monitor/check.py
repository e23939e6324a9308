"""The Sunday check: read the batch, decide, and permit or pause."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.jobs.arguments import require_batch_date
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.intake import require_own_files, take_in
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.jobs.steps import Steps, directly
from evalcore.reports.pages.names import batch_page
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.checks import Check
from evalcore.rules.schedule import latest_sunday
from evalcore.sources.batches import read_batch
from evalcore.store.database import open_store


@dataclass(frozen=True)
class CheckResult:
    check: Check
    situation: Situation | None  # None for a past Sunday, which is only measured
    report: str

    @property
    def open(self) -> bool:
        return self.situation is not None and self.situation.open


def check(config: Config, now: datetime, batch_date: date | None = None, *, steps: Steps = directly) -> CheckResult:
    current = latest_sunday(now, config.zone)
    day = require_batch_date(batch_date or current, now, config)
    require_own_files(day, now, config)
    delivery = steps("read-batch", lambda: read_batch(config, day), reads=True)
    with open_store(config) as store:

        def decide() -> CheckResult:
            with store.write() as ledger:
                recorded, _ = take_in(store, ledger, delivery, day, now, config, live=day == current)
                situation = conclude(store, ledger, now, config) if day == current else None
            return CheckResult(recorded, situation, page_address(batch_page(day), store, config))

        result = steps("decide", decide)
        publish(store, now, config, steps, send=day == current, drill=True)
        if day == current:
            heartbeat(store, config)
    return result
