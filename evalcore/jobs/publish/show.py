"""One batch, with its scorecard once it is mature."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.errors import ChurnwatchError
from evalcore.jobs.arguments import require_batch_date
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import batch_page
from evalcore.rules.checks.grounds import later_checks
from evalcore.rules.records.checks import Check
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, Scorecard
from evalcore.rules.schedule import DAY


@dataclass(frozen=True)
class Shown:
    """One batch's records, and the address of its page."""

    check: Check
    released: bool
    labels_due: date
    scorecard: Scorecard | None
    curves: Curves | None
    errors: tuple[ErrorSample, ...]  # masked, unless the config says otherwise
    revisions: tuple[Scorecard, ...]
    early: EarlyScore | None
    report: str
    later: Check | None = None  # the newest check, if the date was checked again after its release


def show(programme: Programme, now: datetime, batch_date: date) -> Shown:
    """The stored batch of this date. Raises `ChurnwatchError` if there is none."""
    config = programme.config
    with programme.store.read() as ledger:
        history = ledger.history()
        check = history.batches.get(batch_date)
        if check is None:
            require_batch_date(batch_date, now, config)  # not for a stored one: the schedule may have changed since
            raise ChurnwatchError(
                f"No batch of {batch_date} is stored. Run `churnwatch backfill {batch_date} {batch_date}`."
            )
        card = history.scorecards.get(check.id)
        if card and card.days != config.labels.horizon_days:  # it was scored under another label window
            card = None
        errors = ledger.error_samples(card) if card else ()
        if config.reports.mask_ids:
            errors = tuple(sample.masked() for sample in errors)
        return Shown(
            check=check,
            released=batch_date in history.released,
            labels_due=batch_date + DAY * config.labels.horizon_days,
            scorecard=card,
            curves=ledger.curves(card) if card else None,
            errors=errors,
            revisions=tuple(ledger.revisions(check.id)),
            early=history.early_scores.get(check.id),
            report=page_address(programme, batch_page(batch_date)),
            later=later_checks(history).get(batch_date),
        )
