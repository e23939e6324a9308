"""The daily run: withdraw opt-outs and leavers, score what has matured, apply the triggers, deliver the messages."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial

from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.effect import follow_up, note_contacts, read_contact_log
from evalcore.jobs.commit import conclude, page_address
from evalcore.jobs.monitor.inputs import Feed, open_feed
from evalcore.jobs.monitor.scoring import Scored, score_matured
from evalcore.jobs.monitor.screening import screen_again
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
    """Withdraws, scores, judges and tells. With `accept_labels`, a person takes the label feed at its word.

    The withdrawals are committed first, so that no crash in the scoring leaves anybody on the list. An input that
    cannot be read is raised only at the end: what is already stored must still be able to stop contact, and waiting
    messages must go out.
    """

    @cache
    def feed() -> Feed | ChurnwatchError:
        """Opened once, and only after the opt-outs are withdrawn."""
        try:
            return open_feed(programme, now)
        except ChurnwatchError as error:
            return error

    def read_labels() -> Events:
        """Leavers count even if the feed does not say how far it reaches."""
        opened = feed()
        return opened.events() if isinstance(opened, Feed) else programme.sources.labels()

    screen_again(programme, now, read_labels)
    contacts, log_error = None, None
    try:
        contacts = read_contact_log(programme)
    except ChurnwatchError as error:
        log_error = error
    scored = _score(programme, feed(), now, accept=accept_labels)

    def judge() -> Situation:
        with programme.store.write() as ledger:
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


def _score(
    programme: Programme, feed: Feed | ChurnwatchError, now: datetime, *, accept: bool
) -> Scored | ChurnwatchError:
    """Scores what has matured and follows the arms up, or returns what stood in the way."""
    if not isinstance(feed, Feed):
        return feed
    try:
        scored = programme.steps("score-matured", partial(score_matured, programme, feed, now, accept=accept))
        follow_up(programme, now, feed)
    except ChurnwatchError as error:
        return error
    return scored
