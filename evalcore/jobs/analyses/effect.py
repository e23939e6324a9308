"""What the holdout says that contact achieves, with the contact log reconciled."""

from dataclasses import replace
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import EFFECT
from evalcore.rules.batch import Events
from evalcore.rules.contact.audit import audit_contacts
from evalcore.rules.contact.effect import effect_of
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.journal import ContactAudit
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
    listings = ledger.released_listings()
    audit = audit_contacts(log, history, listings, now=now, schedule=config.schedule, contact=config.contact)
    last = history.latest(ContactAudit)
    if last is None or replace(last, at=now) != audit:
        ledger.note(audit)


def effect(programme: Programme, now: datetime) -> Reported[Effect]:
    """Audits the contact log, works out the effect of contact from the two arms, and stores it."""
    config = programme.config
    log = read_contact_log(programme)
    with programme.store.write() as ledger:
        note_contacts(ledger, log, now, config)
        history = ledger.history()
    result = effect_of(history, now, config.economics, logged=config.contact_log is not None)
    return keep(programme, result, EFFECT, now)
