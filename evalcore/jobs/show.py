"""One batch, with its scorecard once it is mature."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config import Config
from evalcore.errors import ChurnwatchError
from evalcore.jobs.arguments import require_sunday
from evalcore.jobs.commit import page_address
from evalcore.reports.names import batch_page
from evalcore.rules.records.checks import Check
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, Scorecard
from evalcore.rules.windows import DAY
from evalcore.store.database import open_store


@dataclass(frozen=True)
class Shown:
    check: Check
    released: bool
    labels_due: date
    scorecard: Scorecard | None
    curves: Curves | None
    errors: tuple[ErrorSample, ...]  # masked, unless the config says otherwise
    revisions: tuple[Scorecard, ...]
    early: EarlyScore | None
    report: str


def show(config: Config, now: datetime, sunday: date) -> Shown:
    require_sunday(sunday, now, config)
    with open_store(config) as store, store.read() as ledger:
        programme = ledger.programme()
        if (check := programme.batches.get(sunday)) is None:
            raise ChurnwatchError(f"No batch of {sunday} is stored. Run `churnwatch backfill {sunday} {sunday}`.")
        card = programme.scorecards.get(check.id)
        card = card if card and card.days == config.labels.horizon_days else None
        errors = ledger.error_samples(card) if card else ()
        return Shown(
            check=check,
            released=sunday in programme.released,
            labels_due=sunday + DAY * config.labels.horizon_days,
            scorecard=card,
            curves=ledger.curves(card) if card else None,
            errors=tuple(each.masked() for each in errors) if config.reports.mask_ids else errors,
            revisions=tuple(ledger.revisions(check.id)),
            early=programme.early_scores.get(check.id),
            report=page_address(batch_page(sunday), store, config),
        )
