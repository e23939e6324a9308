"""Pages when an unattended run fails, and says so when that flow next succeeds."""

import logging
from collections.abc import Callable
from datetime import datetime

from evalcore import notify
from evalcore.config import Config, Notify
from evalcore.jobs.commit import conclude
from evalcore.jobs.publish import publish
from evalcore.jobs.steps import Steps, directly
from evalcore.rules.advice import ADVICE
from evalcore.rules.records.journal import AlertChange, Entry, RunFailure
from evalcore.rules.records.messages import Message
from evalcore.store.database import Store, open_store, read_store

log = logging.getLogger(__name__)


def record_failure(config: Config, now: datetime, flow: str, reason: str, *, steps: Steps = directly) -> None:
    """Pages once for a flow and a reason, however often it repeats. Without a ledger it pages every time."""

    def news(standing: RunFailure | None) -> list[Entry]:
        if standing and standing.reason == reason:
            return []
        # The alert is announced here because it may be firing already, for another flow or reason.
        return [
            RunFailure(now, flow, reason),
            AlertChange(now, "run_failed", True, RunFailure(now, flow, reason).account),
        ]

    try:
        with open_store(config) as store:
            _record(store, flow, news, now, config, steps)
    except Exception as error:
        log.warning("The failure could not be recorded (%s), so it is sent directly.", type(error).__name__)
        page_directly(config.notify, now, flow, reason)


def record_recovery(config: Config, now: datetime, flow: str, *, steps: Steps = directly) -> None:
    def news(standing: RunFailure | None) -> list[Entry]:
        return [RunFailure(now, flow, standing.reason, recovered=True)] if standing else []

    with read_store(config) as store:
        if store is not None:
            with store.read() as ledger:
                standing = ledger.journal().failing_flows.get(flow)
            if standing:
                _record(store, flow, news, now, config, steps)


def page_directly(settings: Notify, now: datetime, flow: str, reason: str) -> None:
    """One try, past the outbox: for when the ledger or the config is out of reach, or may not be changed."""
    advice = ADVICE["run_failed"]
    happened = RunFailure(now, flow, reason).account
    body = (
        f"What happened: {happened}\nWhat to do: {advice.action}\nNext command: churnwatch status\n"
        "This failure is not in the ledger, so no report shows it."
    )
    message = Message(now, f"churnwatch: The {flow} run failed", body, "failure")
    targets = notify.targets(settings)
    for target, accepted in zip(targets, notify.send([(target, message) for target in targets]), strict=True):
        if not accepted:
            log.warning("%s did not take the message about the failure.", target.label)


def _record(
    store: Store,
    flow: str,
    news: Callable[[RunFailure | None], list[Entry]],
    now: datetime,
    config: Config,
    steps: Steps,
) -> None:
    with store.write() as ledger:
        conclude(store, ledger, now, config, *news(ledger.journal().failing_flows.get(flow)))
    publish(store, now, config, steps)
