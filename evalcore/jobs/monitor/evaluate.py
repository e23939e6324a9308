"""The daily run: score what has matured, apply the triggers, deliver the messages."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.jobs.analyses.effect import note_contacts, read_contact_log
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.inputs import open_feed
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.jobs.steps import Steps, directly
from evalcore.reports.pages.names import INDEX
from evalcore.rules.incidents.status import Situation
from evalcore.store.database import open_store
from evalcore.store.frozen import DamagedFile


@dataclass(frozen=True)
class Evaluation:
    labels: Scored
    situation: Situation
    report: str


def evaluate(config: Config, now: datetime, *, accept_labels: bool = False, steps: Steps = directly) -> Evaluation:
    contacts, unread = None, None
    try:
        contacts = read_contact_log(config, steps)
    except SourceError as error:
        unread = error  # the log is optional, and must not keep a bad model running
    with open_store(config) as store:
        try:
            scoring = partial(score_matured, store, open_feed(config, steps), now, config, accept=accept_labels)
            scored: Scored | DamagedFile | SourceError = steps("score-matured", scoring)
        except (DamagedFile, SourceError) as error:
            scored = error  # what is stored must still be able to stop contact, and waiting messages must go out

        def judge() -> Situation:
            with store.write() as ledger:
                note_contacts(ledger, contacts, now, config)
                return conclude(store, ledger, now, config)

        situation = steps("apply-triggers", judge)
        publish(store, now, config, steps)
        if not isinstance(scored, Scored):
            raise scored
        if unread:
            raise unread
        heartbeat(store, config)
        return Evaluation(scored, situation, page_address(INDEX, store, config))
