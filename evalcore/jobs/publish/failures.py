"""Pages when an unattended run fails, and says so when that flow next succeeds."""

import logging
from datetime import datetime
from pathlib import Path

from evalcore import notify
from evalcore.config.schema import Config, Notify
from evalcore.errors import NoStore
from evalcore.jobs.commit import conclude
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import follow_gate, publish
from evalcore.reports.text.messages import alert_key, resolving, unrecorded_failure
from evalcore.rules.records.journal import RunFailure
from evalcore.rules.records.messages import Notice, WordedMessage

log = logging.getLogger(__name__)


def page_if_lost(programme: Programme, now: datetime, command: str) -> None:
    """Pages and raises if the store is gone. `check` and `evaluate` are often run by cron, with nobody watching."""
    try:
        programme.require_store()
    except NoStore as error:
        page_directly(programme.config, now, flow=command, reason=str(error))
        raise
    resolve_direct_page(programme.config, now, command)


def record_failure(programme: Programme, now: datetime, flow: str, reason: str) -> None:
    """Pages once for a flow and a reason, however often it repeats. Without a ledger it pages every time."""
    try:
        note_outcome(programme, now, flow=flow, reason=reason)
    except Exception as error:
        log.warning("The failure could not be recorded (%s), so it is sent directly.", type(error).__name__)
        page_directly(programme.config, now, flow=flow, reason=reason)
        follow_gate(programme, now)


def record_recovery(programme: Programme, now: datetime, flow: str) -> None:
    """Clears the failure of a flow that has just succeeded, if it had one."""
    with programme.store.read() as ledger:
        was_failing = flow in ledger.journal().failing_flows
    if was_failing:
        note_outcome(programme, now, flow=flow, reason=None)
    resolve_direct_page(programme.config, now, flow)


def note_outcome(programme: Programme, now: datetime, *, flow: str, reason: str | None) -> None:
    """Records that a flow failed for `reason`, or with None that it works, and tells people if that is a change."""
    with programme.store.write() as ledger:
        standing = ledger.journal().failing_flows.get(flow)
        changes = []
        if reason is None:
            if standing:
                changes.append(RunFailure(now, flow, standing.reason, recovered=True))
        elif standing is None or standing.reason != reason:
            changes.append(RunFailure(now, flow, reason))
        conclude(programme, ledger, now, *changes)
    publish(programme, now)


def page_directly(config: Config | Path, now: datetime, *, flow: str, reason: str) -> None:
    """One try, past the outbox: for when the ledger or the config is out of reach, or may not be changed.

    Give the path of a config that cannot be read. The URLs are then taken from the default variable.
    """
    if isinstance(config, Config):
        file, name, settings = config.file, config.programme_name, config.notify
    else:
        file, name, settings = config, config.stem, Notify()
    message = unrecorded_failure(name, RunFailure(now, flow, reason), key=_direct_key(file, flow))
    _send_once(notify.targets(settings), message)


def resolve_direct_page(config: Config, now: datetime, flow: str) -> None:
    """Resolves the alert that `page_directly` may have opened for a flow that now works.

    Nothing records such a page, so this follows every success. A pager ignores it when no alert is open.
    """
    pagers = [target for target in notify.targets(config.notify) if target.keeps_alerts]
    notice = Notice(_direct_key(config.file, flow), "success")
    _send_once(pagers, resolving(now, [notice]))


def _direct_key(file: Path, flow: str) -> str:
    """The config's path stands for the programme, as it is known even when the file cannot be read."""
    return alert_key(file.stem, f"unrecorded-{flow}", file.resolve())


def _send_once(targets: list[notify.Target], message: WordedMessage) -> None:
    for target, accepted in zip(targets, notify.send([(target, message) for target in targets]), strict=True):
        if not accepted:
            log.warning("%s did not take a message about this run.", target.label)
