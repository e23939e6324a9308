"""The daily run: score what has matured, apply the triggers, deliver the messages."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from evalcore.errors import SourceError
from evalcore.jobs.analyses.effect import note_contacts, read_contact_log
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.inputs import open_feed
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.reports.pages.names import INDEX
from evalcore.rules.incidents.status import Situation
from evalcore.store.frozen import DamagedFile


@dataclass(frozen=True)
class Evaluation:
    labels: Scored
    situation: Situation
    report: str


def evaluate(programme: Programme, now: datetime, *, accept_labels: bool = False) -> Evaluation:
    contacts, unread = None, None
    try:
        contacts = read_contact_log(programme)
    except SourceError as error:
        unread = error  # the log is optional, and must not keep a bad model running
    try:
        scoring = partial(score_matured, programme, open_feed(programme), now, accept=accept_labels)
        scored: Scored | DamagedFile | SourceError = programme.steps("score-matured", scoring)
    except (DamagedFile, SourceError) as error:
        scored = error  # what is stored must still be able to stop contact, and waiting messages must go out

    def judge() -> Situation:
        with programme.store.write() as ledger:
            note_contacts(ledger, contacts, now, programme.config)
            return conclude(programme, ledger, now)

    situation = programme.steps("apply-triggers", judge)
    publish(programme, now)
    if not isinstance(scored, Scored):
        raise scored
    if unread:
        raise unread
    heartbeat(programme, now=now)
    return Evaluation(scored, situation, page_address(programme, INDEX))
