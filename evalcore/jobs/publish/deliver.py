"""Sends the outbox, at least once to every target, and calls the heartbeat."""

import logging
import os
from dataclasses import replace
from datetime import datetime
from functools import partial

from evalcore import notify
from evalcore.errors import StoreError
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.reports.text.backlog import as_one, latest_notices
from evalcore.reports.text.messages import Composer, Wording, incident_key, resolving
from evalcore.rules.incidents.status import situation_of
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.messages import Message, WordedMessage
from evalcore.store.ledger import Ledger

log = logging.getLogger(__name__)

HEARTBEAT = "heartbeat"  # stands for a flow in the journal, so that a refused ping is reviewed like a failed run


def send_waiting(programme: Programme, now: datetime) -> None:
    """Each target gets all that it has not had, as one message. What fails stays queued for the next run.

    A target that has never taken a message gets only what is open.
    """
    targets = notify.targets(programme.config.notify)
    if not targets:
        return
    with programme.store.lock("deliver"):
        parcels: list[tuple[notify.Target, WordedMessage]] = []
        up_to_date: list[notify.Target] = []
        newest: dict[str, Message] = {}  # by target
        with programme.store.read() as ledger:
            reached = ledger.delivered()
            for target in targets:
                waiting = ledger.messages(after=reached.get(target.key, 0))
                if not waiting:
                    continue
                newest[target.key] = waiting[-1]
                if target.key in reached:
                    parcels.append((target, as_one(in_words(programme, ledger, waiting), now, target.room)))
                    continue
                first = _first_message(programme, ledger, now, for_pager=target.keeps_alerts)
                if first:
                    parcels.append((target, first))
                else:
                    up_to_date.append(target)
        for (target, _), accepted in zip(parcels, notify.send(parcels), strict=True):
            if accepted:
                up_to_date.append(target)
            else:
                log.warning("%s did not take its message. It stays queued for the next run.", target.label)
        for target in up_to_date:
            with programme.store.write() as ledger:
                ledger.add_delivery(newest[target.key], target.key, now)


def heartbeat(programme: Programme, *, now: datetime) -> None:
    """Tells whatever watches the monitor that a live run has finished, unless an open pause has reached nobody.

    A ping that is not accepted asks for a review.
    """
    from evalcore.jobs.publish.failures import note_outcome  # not at the top, as it imports this module

    settings = programme.config.notify
    with programme.store.read() as ledger:
        journal = ledger.journal()
        blocking = journal.blocking(now)
        unheard = ledger.unheard() if blocking else []
    if any(_is_untold(incident, unheard) for incident in blocking):
        if os.environ.get(settings.heartbeat_env, "").strip():
            log.warning("A pause has reached nobody, so no heartbeat is sent. Check %s.", settings.urls_env)
        elif not notify.targets(settings):
            log.warning("Nobody was told of this pause. To be paged, set %s.", settings.urls_env)
        return
    reason = None
    if not notify.ping(settings):
        reason = (
            f"The ping was not accepted, so a dead monitor may go unnoticed. Check that {settings.heartbeat_env} "
            "is the http(s) URL of a check that exists, and does not redirect."
        )
        log.warning("The heartbeat failed. %s", reason)
    if reason or HEARTBEAT in journal.failing_flows:
        try:
            note_outcome(programme, now, flow=HEARTBEAT, reason=reason)
        except StoreError as error:
            log.warning("The decision stands, but the heartbeat's outcome could not be recorded: %s", error)


def in_words(programme: Programme, ledger: Ledger, messages: list[Message]) -> list[WordedMessage]:
    """The messages in the words in which they would be sent now."""
    wording = Wording(programme.name, ledger.journal(), locate=partial(page_address, programme))
    return [wording.of(message) for message in messages]


def _first_message(programme: Programme, ledger: Ledger, now: datetime, *, for_pager: bool) -> WordedMessage | None:
    """What a new target is told: the matters that are open. None if there is nothing to tell."""
    history = ledger.history()
    open_matters = Composer(history, situation_of(history, now, programme.config)).open_matters()
    first = in_words(programme, ledger, [open_matters])[0] if open_matters else None
    if not for_pager:
        return first
    # A pager may have alerts from before its URL changed, so it is also told of what this run has closed.
    of_this_run = in_words(programme, ledger, [message for message in ledger.messages() if message.at >= now])
    closures = [notice for notice in latest_notices(of_this_run) if notice.closes]
    if first:
        return replace(first, notices=(*first.notices, *closures))
    return resolving(now, closures) if closures else None


def _is_untold(incident: Incident, unheard: list[Message]) -> bool:
    """Whether a message that this incident pauses contact has reached nobody. A person knows of their own."""
    if incident.fault == "manual":
        return False
    for message in unheard:
        if any(item.key == incident_key(incident.id) and item.level == "failure" for item in message.items):
            return True
    return False
