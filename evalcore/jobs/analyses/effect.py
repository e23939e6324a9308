"""What the holdout says that contact achieves, with the contact log reconciled."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.monitor.inputs import Feed, open_feed
from evalcore.jobs.monitor.weighing import arms_to_weigh
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import EFFECT
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.contact.audit import audit_contacts
from evalcore.rules.contact.prices import current_economics
from evalcore.rules.effect.cohorts import Cohort, cohorts_of
from evalcore.rules.effect.first_window import effect_of
from evalcore.rules.effect.follow_up import followed_up, payoff_is_due, payoff_of
from evalcore.rules.labels.trusted_days import TrustedDays, trusted_days
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import ContactAudit
from evalcore.store.frozen import DamagedFile, thaw_batch, thaw_outcomes
from evalcore.store.ledger import Ledger


def read_contact_log(programme: Programme) -> Events | None:
    """The contacts that the sender logged. None if the config names no log."""
    if programme.config.contact_log is None:
        return None
    return programme.steps("read-contacts", programme.sources.contacts, reads=True)


def note_contacts(ledger: Ledger, log: Events | None, now: datetime, config: Config) -> None:
    """Audits the log against the released lists, and records the audit if it differs from the last."""
    if log is None:
        return
    history = ledger.checks()
    audit = audit_contacts(
        log, history, newcomers=ledger.newcomers(), listing_of=ledger.listing, now=now, schedule=config.schedule
    )
    last = history.latest(ContactAudit)
    if last is None or replace(last, at=now) != audit:
        ledger.note(audit)


def effect(programme: Programme, now: datetime) -> Reported[Effect]:
    """Audits the contact log, works out the effect of contact from the two arms, and stores it.

    A label feed or a frozen file that cannot be read is no error: the result says what it leaves unknown.
    """
    config = programme.config
    log = read_contact_log(programme)
    with programme.store.write() as ledger:
        note_contacts(ledger, log, now, config)
    return keep(programme, _measured(programme, now, partial(open_feed, programme, now)), EFFECT, now)


def follow_up(programme: Programme, now: datetime, feed: Feed) -> None:
    """When it is due, works out and stores the whole effect, so that a loss that shows only later reaches a person."""
    with programme.store.read() as ledger:
        if not payoff_is_due(ledger.checks(), now, programme.config):
            return
    result = _measured(programme, now, lambda: feed)
    with programme.store.write() as ledger:
        ledger.add_analysis(result)
        ledger.note(payoff_of(result))


def _measured(programme: Programme, now: datetime, read_feed: Callable[[], Feed]) -> Effect:
    config = programme.config
    with programme.store.read() as ledger:
        history, newcomers = ledger.history(), ledger.newcomers()
    economics = current_economics(history, config.economics)
    in_window = effect_of(history, now, economics, logged=config.contact_log is not None)
    cohorts = cohorts_of(
        history,
        arms_to_weigh(config, history, newcomers),
        listing_of=partial(_listing, programme),
        frozen=partial(_frozen, programme, history),
        config=config,
    )
    labels = _labels(read_feed, history, cohorts, now=now, config=config)
    return followed_up(in_window, cohorts, labels, history=history, config=config)


def _listing(programme: Programme, check_id: int) -> Listing:
    with programme.store.read() as ledger:
        return ledger.listing(check_id)


def _frozen(programme: Programme, history: History, check: Check) -> tuple[Batch | None, Outcomes | None]:
    """The check's batch with its slices and terms, and its scorecard's outcomes, as far as they can be read."""
    if check.batch_date < history.pruned_before:
        return None, None
    config, files, card = programme.config, programme.store.files, history.scorecards.get(check.id)
    try:
        columns = {*config.scorecard.slices, *config.economics.columns.values()}
        batch = thaw_batch(files, check.data_digest, columns, ids=config.labels.ignore_case)
    except DamagedFile:
        return None, None
    try:
        return batch, thaw_outcomes(files, card.outcomes_digest) if card else None
    except DamagedFile:
        return batch, None


def _labels(
    read_feed: Callable[[], Feed], history: History, cohorts: list[Cohort], *, now: datetime, config: Config
) -> TrustedDays | None:
    """The label feed from the first cohort on. None if there is nobody to follow, or it cannot be read."""
    if not cohorts:
        return None
    try:
        return trusted_days(read_feed(), history, since=cohorts[0].batch_date, now=now, config=config)
    except SourceError:
        return None
