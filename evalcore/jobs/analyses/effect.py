"""What the holdout says that contact achieves, with the contact log reconciled."""

from dataclasses import replace
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.steps import Steps, directly
from evalcore.reports.pages.names import EFFECT
from evalcore.rules.batch import Events
from evalcore.rules.contact.audit import audit_contacts
from evalcore.rules.contact.effect import effect_of
from evalcore.rules.records.analyses import Effect
from evalcore.rules.records.journal import ContactAudit
from evalcore.sources.events import read_contacts
from evalcore.store.database import open_store
from evalcore.store.ledger import Ledger


def read_contact_log(config: Config, steps: Steps = directly) -> Events | None:
    return steps("read-contacts", lambda: read_contacts(config), reads=True) if config.contact_log else None


def note_contacts(ledger: Ledger, log: Events | None, now: datetime, config: Config) -> None:
    if log is not None:
        history = ledger.all_weeks()
        audit, last = (
            audit_contacts(log, history, ledger.released_listings(), now, config),
            history.latest(ContactAudit),
        )
        if last is None or replace(last, at=now) != audit:
            ledger.note(audit)


def effect(config: Config, now: datetime) -> Reported[Effect]:
    log = read_contact_log(config)
    with open_store(config) as store:
        with store.write() as ledger:
            note_contacts(ledger, log, now, config)
            history = ledger.history()
        return keep(store, effect_of(history, now, config), EFFECT, now, config)
