"""What resuming an incident needs, and how much of it is met."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config import Config
from evalcore.rules import performance
from evalcore.rules.alerts import alerts_of
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.programme import Programme
from evalcore.rules.versions import current_version, matured
from evalcore.rules.windows import WEEK, last_day, latest_sunday

FRESH_BATCHES = 2


@dataclass(frozen=True)
class Evidence:
    met: bool
    needs: str
    found: str
    judge_from: date | None = None


def evidence_for(incident: Incident, programme: Programme, now: datetime, config: Config) -> Evidence:
    if incident.fault == "manual":
        return Evidence(True, "A name, a cause and a fix.", "It was paused by hand.")
    if incident.fault == "performance":
        return _better_record(incident, programme, config)
    if incident.fault == "economic":
        return _new_costs(incident, programme, now, config)
    needs = "A passing check of the current batch, newer than the incident."
    latest = programme.live_checks[-1]
    if latest.id <= (incident.check_id or 0):
        return Evidence(False, needs, "No check has passed since it opened.")
    if latest.pauses:
        return Evidence(False, needs, f"The latest check, of {latest.sunday}, still fails: {latest.pauses[0].message}")
    return Evidence(True, needs, f"The check of {latest.sunday} passed.")


def _better_record(incident: Incident, programme: Programme, config: Config) -> Evidence:
    needs = (
        f"{FRESH_BATCHES} matured batches scored after the incident that meet the limit, "
        "or a rollback to a version whose own record meets it."
    )
    version, first = current_version(programme), latest_sunday(incident.at, config.zone) + WEEK
    same = version == incident.version
    cards = [card for card in matured(programme, version) if not card.doubt and (card.sunday >= first or not same)]
    pool = cards[-max(config.acceptance.pooled_batches, FRESH_BATCHES) :]
    if len(pool) < FRESH_BATCHES:
        found = f"Model {version!r} has {len(pool)} matured batches{' since the incident' if same else ''}."
        earliest = last_day(first + WEEK * (FRESH_BATCHES - 1), config.labels.horizon_days + 1)
        return Evidence(False, needs, found + (f" They can be there on {earliest} at the earliest." if same else ""))
    reading = performance.JUDGES[incident.rule](performance.Pool(pool), performance.standards(programme, version, config))
    # Not being proven bad is not enough here: the estimate itself must meet the limit.
    value = reading.estimate.value if reading.estimate else None
    met = reading.verdict == "ok" and value is not None and value >= (reading.limit or 0)
    return Evidence(met, needs, f"Model {version!r}: {reading.text}", pool[0].sunday if same else None)


def _new_costs(incident: Incident, programme: Programme, now: datetime, config: Config) -> Evidence:
    needs = "New values in [economics], under which contact no longer loses money."
    if config.economics == incident.economics:
        return Evidence(False, needs, "The costs are those of the incident.")
    alert = next(each for each in alerts_of(programme, now, config) if each.rule == incident.rule)
    if alert.state == "firing":
        return Evidence(False, needs, alert.message)
    return Evidence(
        True, needs, f"The costs have changed, and break-even precision is {config.economics.break_even:.2f}."
    )
