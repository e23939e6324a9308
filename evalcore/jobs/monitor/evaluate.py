"""The daily run: score what has matured, withdraw leavers and opt-outs, apply the triggers, deliver the messages."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.effect import follow_up, note_contacts, read_contact_log
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.inputs import open_feed
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.monitor.screening import has_current_list, read_exclusions, screen_current_list, with_partners
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.publish.deliver import heartbeat
from evalcore.jobs.publish.summary import keep_informed
from evalcore.reports.pages.names import INDEX
from evalcore.rules.batch import Events
from evalcore.rules.incidents.status import Situation


@dataclass(frozen=True)
class Evaluation:
    """What was scored, how the programme stands after it, and the address of the index page."""

    labels: Scored
    situation: Situation
    report: str


def evaluate(programme: Programme, now: datetime, *, accept_labels: bool = False) -> Evaluation:
    """Scores, judges and tells. With `accept_labels`, a person takes the label feed at its word.

    An input that cannot be read, for whatever reason, is raised only at the end: opt-outs must still be withdrawn,
    what is already stored must still be able to stop contact, and waiting messages must go out.
    """
    contacts, log_error = None, None
    try:
        contacts = read_contact_log(programme)
    except ChurnwatchError as error:
        log_error = error
    read_labels: Callable[[], Events] = programme.sources.labels  # leavers count even if the scoring fails
    try:
        feed = open_feed(programme, now)
        scoring = partial(score_matured, programme, feed, now, accept=accept_labels)
        scored: Scored | ChurnwatchError = programme.steps("score-matured", scoring)
        read_labels = feed.events
        follow_up(programme, now)
    except ChurnwatchError as error:
        scored = error
    exclusions = read_exclusions(programme, now, read_labels) if has_current_list(programme, now) else None

    def judge() -> Situation:
        with ExitStack() as held:
            shared = None
            if exclusions:  # the partners' locks are taken before the ledger's
                shared = held.enter_context(with_partners(programme, exclusions, now))
            ledger = held.enter_context(programme.store.write())
            if shared:
                screen_current_list(programme, ledger, shared, now)
            note_contacts(ledger, contacts, now, programme.config)
            return conclude(programme, ledger, now)

    situation = programme.steps("apply-triggers", judge)
    publish(programme, now)
    keep_informed(programme, now)
    if not isinstance(scored, Scored):
        raise scored
    if log_error:
        raise log_error
    heartbeat(programme, now=now)
    return Evaluation(scored, situation, page_address(programme, INDEX))
