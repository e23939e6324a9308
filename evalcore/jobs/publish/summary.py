"""The index's three answers for a manager: printed, sent on request, or sent each week."""

import logging
from dataclasses import dataclass
from datetime import datetime

from evalcore import notify
from evalcore.errors import ChurnwatchError, UsageError, quotable
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report_pages import Site
from evalcore.reports.pages.names import INDEX
from evalcore.reports.text.summary import summary_lines
from evalcore.rules.records.answers import Answers
from evalcore.rules.records.messages import Message, WordedMessage
from evalcore.rules.schedule import WEEK, WEEKDAYS, Schedule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """The answers, their ten lines, and the address of the index."""

    answers: Answers
    lines: list[str]
    report: str
    sent_to: int  # how many targets took it


def summary(programme: Programme, now: datetime, *, send: bool = False) -> Summary:
    """The answers as the index gives them now. With `send` they go through the outbox to each target that can't page.

    Raises `UsageError` if there is no such target, and `ChurnwatchError` if one refused: it then stays queued.
    """
    settings = programme.config.notify
    message = _message(programme, now)
    assert message.summary is not None
    targets = notify.summary_targets(settings) if send else []
    if send and not targets:
        raise UsageError(_nowhere_to_send(programme))
    if send:
        with programme.store.lock("summary"):
            with programme.store.write() as ledger:
                ledger.enqueue(message)
            refusals = _deliver(programme, targets, now)
        if refusals:
            raise ChurnwatchError(" ".join(refusals))
    return Summary(message.summary, _lines(programme, message), page_address(programme, INDEX), sent_to=len(targets))


def keep_informed(programme: Programme, now: datetime) -> None:
    """Ends a live run: queues the weekly summary if it is due, and sends one that waits. A failure is only logged."""
    try:
        _keep_informed(programme, now)
    except Exception as error:
        log.warning("The decision stands, but the summary will be tried on the next run: %s", quotable(error))


def _keep_informed(programme: Programme, now: datetime) -> None:
    settings = programme.config.notify
    with programme.store.read() as ledger:
        if settings.summary_on is None and ledger.last_summary() is None:
            return
    targets = notify.summary_targets(settings)
    with programme.store.lock("summary"):
        if _is_due(programme, now):
            if not targets:
                raise UsageError(_nowhere_to_send(programme))
            _follow_up_the_effect(programme, now)
            message = _message(programme, now)
            with programme.store.write() as ledger:
                ledger.enqueue(message)
        for refusal in _deliver(programme, targets, now):
            log.warning("%s", refusal)


def _is_due(programme: Programme, now: datetime) -> bool:
    """Whether no summary has been queued since the configured weekday last began.

    On that day it waits for the day's batch, if one is due. Before its check, contact is always closed.
    """
    weekday, schedule = programme.config.notify.summary_on, programme.schedule
    if weekday is None:
        return False
    due_day = Schedule(schedule.zone, "week", WEEKDAYS.index(weekday) + 1).current(now)
    with programme.store.read() as ledger:
        last = ledger.last_summary()
        if last and last.at >= schedule.instant(due_day):
            return False
        if schedule.day_of(now) == due_day == schedule.current(now):
            return any(check.batch_date == due_day for check in ledger.checks().live_checks)
    return True


def _follow_up_the_effect(programme: Programme, now: datetime) -> None:
    """Only `effect` can show a gain, and nobody is there to run it."""
    try:
        effect(programme, now)
    except ChurnwatchError as error:
        log.warning("The summary rests on the last stored effect. %s", error)


def _message(programme: Programme, now: datetime) -> Message:
    answers = Site(programme, now).answers
    is_open = answers.contact.state == "open"
    return Message(at=now, contact_open=is_open, owner=programme.config.owner, items=(), summary=answers)


def _lines(programme: Programme, message: Message) -> list[str]:
    assert message.summary is not None
    return summary_lines(
        message.summary,
        name=programme.name,
        at=message.at,
        zone=programme.schedule.zone,
        owner=message.owner,
        report=page_address(programme, INDEX),
    )


def _deliver(programme: Programme, targets: list[notify.Target], now: datetime) -> list[str]:
    """Sends the newest summary to the targets that lack it, unless it is a week old. Returns the refusals."""
    with programme.store.read() as ledger:
        message, reached = ledger.last_summary(), ledger.delivered(summaries=True)
    if message is None or now - message.at >= WEEK:
        return []
    title, *body = _lines(programme, message)
    worded = WordedMessage(at=message.at, title=f"churnwatch: {title}", body="\n".join(body), level="info")
    waiting = [target for target in targets if reached.get(target.key, 0) < message.id]
    refusals = []
    for target, accepted in zip(waiting, notify.send([(target, worded) for target in waiting]), strict=True):
        if accepted:
            with programme.store.write() as ledger:
                ledger.add_delivery(message, target.key, now)
        else:
            refusals.append(f"{target.label} did not take the summary. It stays queued for the next run.")
    return refusals


def _nowhere_to_send(programme: Programme) -> str:
    return (
        "The summary has nowhere to go. Put the Apprise URL of a mailbox, a chat or a webhook in "
        f"{programme.config.notify.summary_urls_env}. Services that can page somebody get no summary."
    )
