"""The programme in Prometheus's text format, so that something outside can notice when the monitor is dead."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from evalcore.rules.records.journal import RunFailure
from evalcore.rules.records.programme import Programme
from evalcore.rules.situation import Situation
from evalcore.rules.windows import DAY

_STATES = ("ok", "pending", "firing", "unknown")


def prometheus_text(programme: Programme, situation: Situation) -> str:
    """A figure that is unknown has no sample; it is never 0."""
    registry = CollectorRegistry()

    def labelled(name: str, meaning: str, labels: tuple[str, ...], values: Mapping[tuple[str, ...], float]) -> None:
        series = Gauge(name, meaning, labels, namespace="churnwatch", registry=registry)
        for key, value in values.items():
            series.labels(*key).set(value)

    def gauge(name: str, meaning: str, value: float | None) -> None:
        if value is not None:
            Gauge(name, meaning, namespace="churnwatch", registry=registry).set(value)

    check = programme.live_checks[-1] if programme.live_checks else None
    lag = (situation.at.date() - programme.feed.furthest) / DAY if programme.feed else None
    gauge("status_timestamp_seconds", "When these figures were read.", situation.at.timestamp())
    gauge("contact_open", "1 while contact is open.", situation.open)
    gauge("open_incidents", "Open incidents, overridden ones included.", len(situation.incidents))
    gauge("last_check_timestamp_seconds", "When the latest live check was recorded.", check and check.at.timestamp())
    gauge("batch_rows", "Customers in that batch.", check and check.rows)
    gauge("list_size", "Customers on its list, holdouts included.", check and check.list_size)
    gauge("list_cap", "The cap on that list.", check and check.cap)
    gauge("label_lag_days", "Days from the label feed's last complete day to today's date in UTC.", lag)
    states = {(each.rule, state): each.state == state for each in situation.alerts for state in _STATES}
    labelled("alert", "1 for the state that each rule is in.", ("rule", "state"), states)
    failed = {(each.flow,): not each.recovered for each in programme.entries(RunFailure)}
    labelled("run_failed", "1 while a flow's latest run has failed.", ("flow",), failed)
    return generate_latest(registry).decode()
