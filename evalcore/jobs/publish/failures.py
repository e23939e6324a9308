"""Pages when an unattended run fails, and says so when that flow next succeeds."""

import logging
from datetime import datetime
from pathlib import Path

from evalcore import notify
from evalcore.config.schema import Config, Notify
from evalcore.jobs.commit import conclude
from evalcore.jobs.publish.after_commit import publish
from evalcore.jobs.steps import Steps, directly
from evalcore.reports.text.messages import alert_key, titled
from evalcore.rules.advice import ADVICE
from evalcore.rules.records.journal import RunFailure
from evalcore.rules.records.messages import Message, Notice
from evalcore.store.database import Store, open_store

log = logging.getLogger(__name__)


def require_store(config: Config) -> None:
    """Raises unless the programme's store can be opened. An unattended run asks this before it does anything."""
    with open_store(config):
        pass


def record_failure(config: Config, now: datetime, flow: str, reason: str, *, steps: Steps = directly) -> None:
    """Pages once for a flow and a reason, however often it repeats. Without a ledger it pages every time."""
    try:
        with open_store(config) as store:
            note_outcome(store, now, config, flow=flow, reason=reason, steps=steps)
    except Exception as error:
        log.warning("The failure could not be recorded (%s), so it is sent directly.", type(error).__name__)
        page_directly(config, now, flow, reason)


def record_recovery(config: Config, now: datetime, flow: str, *, steps: Steps = directly) -> None:
    """Clears the failure of a flow that has just succeeded, if it had one."""
    with open_store(config) as store:
        with store.read() as ledger:
            was_failing = flow in ledger.journal().failing_flows
        if was_failing:
            note_outcome(store, now, config, flow=flow, reason=None, steps=steps)
    resolve_direct_page(config, now, flow)


def note_outcome(
    store: Store, now: datetime, config: Config, *, flow: str, reason: str | None, steps: Steps = directly
) -> None:
    """Records that a flow failed for `reason`, or with None that it works, and tells people if that is a change."""
    with store.write() as ledger:
        standing = ledger.journal().failing_flows.get(flow)
        changes = []
        if reason is None:
            if standing:
                changes.append(RunFailure(now, flow, standing.reason, recovered=True))
        elif standing is None or standing.reason != reason:
            changes.append(RunFailure(now, flow, reason))
        conclude(store, ledger, now, config, *changes)
    publish(store, now, config, steps)


def page_directly(config: Config | Path, now: datetime, flow: str, reason: str) -> None:
    """One try, past the outbox: for when the ledger or the config is out of reach, or may not be changed.

    Give the path of a config that cannot be read. The URLs are then taken from the default variable.
    """
    if isinstance(config, Config):
        file, name, settings = config.file, config.programme_name, config.notify
    else:
        file, name, settings = config, config.stem, Notify()
    title = titled(name, f"The {flow} run failed")
    body = (
        f"Programme: {name}.\n"
        f"What happened: {RunFailure(now, flow, reason).account}\n"
        f"What to do: {ADVICE['run_failed'].action}\n"
        "Next command: churnwatch status\n"
        "This failure is not in the ledger, so no report shows it."
    )
    notice = Notice(_direct_key(file, flow), "failure", f"{title}\n{body}")
    _send_once(notify.targets(settings), Message(now, title, body, "failure", notices=(notice,)))


def resolve_direct_page(config: Config, now: datetime, flow: str) -> None:
    """Resolves the alert that `page_directly` may have opened for a flow that now works.

    Nothing records such a page, so this follows every success. A pager ignores it when no alert is open.
    """
    pagers = [target for target in notify.targets(config.notify) if target.keeps_alerts]
    notice = Notice(_direct_key(config.file, flow), "success")
    _send_once(pagers, Message(now, title="", body="", level="success", notices=(notice,)))


def _direct_key(file: Path, flow: str) -> str:
    """The config's path stands for the programme, as it is known even when the file cannot be read."""
    return alert_key(file.stem, f"unrecorded-{flow}", file.resolve())


def _send_once(targets: list[notify.Target], message: Message) -> None:
    for target, accepted in zip(targets, notify.send([(target, message) for target in targets]), strict=True):
        if not accepted:
            log.warning("%s did not take a message about this run.", target.label)
