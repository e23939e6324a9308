"""The programme in Prometheus's text format, so that something outside can notice when the monitor is dead."""

from collections.abc import Callable
from dataclasses import fields
from datetime import UTC, date, datetime, time
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import RunFailure, State


def prometheus_text(history: History, situation: Situation, unheard: int, *, name: str) -> str:
    """Every sample has the label `programme`, set to `name`. A figure that is unknown has no sample; it is never 0."""
    registry = CollectorRegistry()

    def family(metric: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(metric, meaning, ("programme", *labels), namespace="churnwatch", registry=registry)

    def gauge(metric: str, meaning: str, value: float) -> None:
        family(metric, meaning).labels(name).set(value)

    gauge("status_timestamp_seconds", "When these figures were read.", situation.at.timestamp())
    gauge("contact_open", "1 while contact is open.", situation.open)
    gauge("open_incidents", "Open incidents, overridden ones included.", len(situation.incidents))
    gauge("undelivered_messages", "Messages that have reached no target.", unheard)
    if history.live_checks:
        check = history.live_checks[-1]
        gauge("last_check_timestamp_seconds", "When the latest live check was recorded.", check.at.timestamp())
        gauge("batch_rows", "Customers in the latest batch.", check.rows)
        gauge("list_size", "Customers on its list, holdouts included.", check.list_size)
        gauge("list_cap", "The cap on that list.", check.cap)
    if history.feed and history.feed.furthest > date.min:
        lag = situation.at.date() - history.feed.furthest
        gauge("label_lag_days", "Days from the label feed's last complete day to today in UTC.", lag.days)
    alerts = family("alert", "1 for the state that each rule is in.", "rule", "state")
    for alert, state in product(situation.alerts, get_args(State)):
        alerts.labels(name, alert.rule, state).set(alert.state == state)
    failed = family("run_failed", "1 while a flow's latest run has failed.", "flow")
    for failure in history.entries(RunFailure):
        failed.labels(name, failure.flow).set(not failure.recovered)
    _add_quality(history, family, name=name)
    return generate_latest(registry).decode()


def _add_quality(history: History, family: Callable[..., Gauge], *, name: str) -> None:
    """The metrics of the newest matured batch whose labels are not in doubt."""
    cards = [history.scorecards[check.id] for check in history.batches.values() if check.id in history.scorecards]
    trusted = [card for card in cards if not card.doubt]
    if not trusted:
        return
    card = trusted[-1]
    day = datetime.combine(card.batch_date, time(), UTC)
    measured = family(
        "quality_batch_timestamp_seconds", "The date of the batch behind churnwatch_quality.", "model_version", "basis"
    )
    measured.labels(name, history.checks_by_id[card.check_id].version, card.basis).set(day.timestamp())
    gauges = {
        "value": family("quality", "A metric of the newest matured batch with trusted labels.", "metric"),
        "low": family("quality_low", "The lower end of its 95% interval.", "metric"),
        "high": family("quality_high", "The upper end of its 95% interval.", "metric"),
    }
    for metric, (part, gauge) in product(fields(card.metrics), gauges.items()):
        number = getattr(getattr(card.metrics, metric.name), part)
        if number is not None:
            gauge.labels(name, metric.name).set(number)
