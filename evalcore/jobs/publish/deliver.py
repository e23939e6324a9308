"""Delivers the outbox, at least once to every target, and calls the heartbeat."""

import logging
from dataclasses import replace
from datetime import datetime

from evalcore import notify
from evalcore.config.schema import Config
from evalcore.errors import StoreError
from evalcore.jobs.commit import composer
from evalcore.jobs.programme import Programme
from evalcore.reports.text.backlog import folded, latest_notices
from evalcore.reports.text.messages import incident_key
from evalcore.rules.incidents.status import situation_of
from evalcore.rules.records.history import Journal
from evalcore.rules.records.journal import Incident, Override
from evalcore.rules.records.messages import Message
from evalcore.store.ledger import Ledger

log = logging.getLogger(__name__)

HEARTBEAT = "heartbeat"  # stands for a flow in the journal, so that a refused ping is reviewed like a failed run


def deliver(programme: Programme, now: datetime) -> None:
    """Each target gets all that it has not had, as one message. What fails stays queued for the next run.

    A target that has never taken a message gets only what is open.
    """
    targets = notify.targets(programme.config.notify)
    if not targets:
        return
    with programme.store.lock("deliver"):
        parcels: list[tuple[notify.Target, Message]] = []
        up_to_date: list[tuple[notify.Target, Message]] = []
        with programme.store.read() as ledger:
            reached = ledger.delivered()
            for target in targets:
                waiting = ledger.messages(reached.get(target.key, 0))
                if not waiting:
                    continue
                # A pager can make nothing of a message that was stored without notices.
                unkeyed = target.keeps_alerts and not all(message.notices for message in waiting)
                if target.key in reached and not unkeyed:
                    parcels.append((target, folded(waiting, now, target.room)))
                    continue
                opening = _open_matters(programme, ledger, now)
                if target.keeps_alerts:
                    # It may hold alerts from before its URL changed, so this run's own closures are passed on.
                    recent = [message for message in waiting if target.key in reached or message.at >= now]
                    opening = _with_closures(opening, recent)
                if opening:
                    parcels.append((target, replace(opening, id=waiting[-1].id)))
                else:
                    up_to_date.append((target, waiting[-1]))
        for (target, message), accepted in zip(parcels, notify.send(parcels), strict=True):
            if accepted:
                up_to_date.append((target, message))
            else:
                log.warning("%s did not take its message. It stays queued for the next run.", target.label)
        for target, message in up_to_date:
            with programme.store.write() as ledger:
                ledger.add_delivery(message, target.key, now)


def heartbeat(programme: Programme, *, now: datetime) -> None:
    """Tells whatever watches the monitor that a live run has finished, unless an open pause has reached nobody.

    A ping that is not accepted asks for a review.
    """
    config = programme.config
    from evalcore.jobs.publish.failures import note_outcome  # it delivers through this module

    with programme.store.read() as ledger:
        journal = ledger.journal()
        unheard = ledger.unheard() if journal.open_incidents else []
    if any(_is_untold(incident, unheard, journal, config) for incident in journal.open_incidents):
        log.warning("A pause has reached nobody, so no heartbeat is sent. Check %s.", config.notify.urls_env)
        return
    reason = None
    if not notify.ping(config.notify):
        reason = (
            f"The ping was not accepted, so a dead monitor may go unnoticed. Check that {config.notify.heartbeat_env} "
            "is the http(s) URL of a check that exists, and does not redirect."
        )
        log.warning("The heartbeat failed. %s", reason)
    if reason or HEARTBEAT in journal.failing_flows:
        try:
            note_outcome(programme, now, flow=HEARTBEAT, reason=reason)
        except StoreError as error:
            log.warning("The decision stands, but the heartbeat's outcome could not be recorded: %s", error)


def _open_matters(programme: Programme, ledger: Ledger, now: datetime) -> Message | None:
    history = ledger.history()
    return composer(programme, history, situation_of(history, now, programme.config)).open_matters()


def _with_closures(opening: Message | None, messages: list[Message]) -> Message | None:
    """`opening`, with the notices of whatever `messages` leave closed."""
    closures = tuple(notice for notice in latest_notices(messages) if notice.closes)
    if not closures:
        return opening
    if opening is None:
        return replace(messages[-1], notices=closures)
    return replace(opening, notices=(*opening.notices, *closures))


def _is_untold(incident: Incident, unheard: list[Message], journal: Journal, config: Config) -> bool:
    """Whether the latest word that this incident pauses contact has reached nobody, and no person has acted since."""
    if incident.fault == "manual":
        return False
    key = incident_key(config.programme_name, incident)
    overridden_at = [override.at for override in journal.entries(Override) if override.incident == incident.id]
    for message in unheard:
        if any(at >= message.at for at in overridden_at):
            continue
        if any((notice.key, notice.level) == (key, "failure") for notice in message.notices):
            return True
        if message.level == "failure" and not message.notices:  # it may be about any incident
            return True
    return False
