"""What resuming an incident needs, and how much of it is met."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import current_version, trusted_scorecards
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Incident, Reading, Recovery
from evalcore.rules.schedule import WEEK, last_day, latest_sunday, local_day
from evalcore.rules.triggers import performance
from evalcore.rules.triggers.blindness import blind_since
from evalcore.rules.triggers.state import alerts_of

FRESH_BATCHES = 2


@dataclass(frozen=True)
class Evidence:
    met: bool
    needs: str
    found: str
    judge_from: date | None = None


def evidence_for(incident: Incident, history: History, now: datetime, config: Config) -> Evidence:
    if incident.fault == "manual":
        return Evidence(True, "A name, a cause and a fix.", "It was paused by hand.")
    if incident.fault == "performance":
        return _corrected_labels(incident, history, now, config) or _better_record(incident, history, config)
    if incident.fault == "economic":
        return _new_costs(incident, history, now, config)
    if incident.fault == "labels":
        return _trusted_labels(incident, history, now, config)
    if incident.fault == "restore":
        return _recovered(incident, history)
    needs = "A passing check of the current batch, newer than the incident."
    latest = history.live_checks[-1]
    if latest.id <= (incident.check_id or 0):
        return Evidence(False, needs, "No check has passed since it opened.")
    if latest.pauses:
        return Evidence(
            False, needs, f"The latest check, of {latest.batch_date}, still fails: {latest.pauses[0].message}"
        )
    return Evidence(True, needs, f"The check of {latest.batch_date} passed.")


def _trusted_labels(incident: Incident, history: History, now: datetime, config: Config) -> Evidence:
    needs = "Trusted labels, newer than the incident, for the newest batch whose labels are due."
    since = blind_since(history, local_day(now, config.zone), config)
    if since:
        return Evidence(False, needs, f"Labels have been overdue or in doubt since {since}.")
    fresh = [card.batch_date for card in history.scorecards.values() if not card.doubt and card.at >= incident.at]
    if not fresh:
        return Evidence(False, needs, "No batch has been scored on trusted labels since it opened.")
    return Evidence(True, needs, f"The labels of {max(fresh)} are trusted.")


def _recovered(incident: Incident, history: History) -> Evidence:
    needs = "The contacts made since the backup, from the contact log or the exported lists, or a person's waiver."
    since = history.journal[history.journal.index(incident) :]
    recoveries = [entry for entry in since if isinstance(entry, Recovery)]
    if not recoveries:
        return Evidence(False, needs, "None has been given.")
    if recoveries[-1].waiver:
        return Evidence(True, needs, f"{recoveries[-1].by} waived them: {recoveries[-1].waiver}")
    count = sum(len(lost.keys) for recovery in recoveries for lost in recovery.contacts)
    return Evidence(True, needs, f"{count:,} contacts that the ledger had lost are back in the cooldown.")


def _better_record(incident: Incident, history: History, config: Config) -> Evidence:
    needs = (
        f"{FRESH_BATCHES} matured batches scored after the incident that clear the limit, "
        "a rollback to a version whose own record meets it, or corrected labels under which it was met."
    )
    version, first = current_version(history), latest_sunday(incident.at, config.zone) + WEEK
    same = version == incident.version
    cards = [card for card in trusted_scorecards(history, version) if card.batch_date >= first or not same]
    pool = cards[-max(config.acceptance.pooled_batches, FRESH_BATCHES) :]
    if len(pool) < FRESH_BATCHES:
        found = f"Model {version!r} has {len(pool)} matured batches{' since the incident' if same else ''}."
        earliest = last_day(first + WEEK * (FRESH_BATCHES - 1), config.labels.horizon_days + 1)
        return Evidence(False, needs, found + (f" They can be there on {earliest} at the earliest." if same else ""))
    reading = performance.JUDGES[incident.rule](performance.Pool(pool), performance.standards(history, version, config))
    met, found = _meets(reading, reading.limit), f"Model {version!r}: {reading.text}"
    if met and same and incident.rule == "precision" and not _clears(reading):
        met, found = False, f"{found} That is within chance of the floor."
    return Evidence(met, needs, found, pool[0].batch_date if same else None)


def _clears(reading: Reading) -> bool:
    """Looked at every week, the estimate of a model just under its floor would sooner or later stray over it."""
    lowest = reading.estimate.low if reading.estimate else None
    return lowest is not None and lowest >= (reading.limit or 0)


def _corrected_labels(incident: Incident, history: History, now: datetime, config: Config) -> Evidence | None:
    """Labels revised since the incident can show that there never was a breach of the limit that it had then."""
    last = [reading for reading in incident.readings if reading.verdict == "breach"][-1]
    cards = [card for card in trusted_scorecards(history, incident.version or "") if card.batch_date <= last.batch_date]
    pool = cards[-config.acceptance.pooled_batches :]
    if not any(card.revision > 1 and card.known_at > incident.at for card in pool):
        return None
    held = performance.standards(history, incident.version or "", config)
    reading = performance.JUDGES[incident.rule](performance.Pool(pool), held)
    if not _meets(reading, last.limit) or _alert_of(incident, history, now, config).state == "firing":
        return None
    return Evidence(True, "Corrected labels under which the limit was met.", f"With corrected labels: {reading.text}")


def _meets(reading: Reading, limit: float | None) -> bool:
    """Not being proven bad is not enough here: the estimate itself must meet the limit."""
    value = reading.estimate.value if reading.estimate else None
    return reading.verdict == "ok" and value is not None and value >= (limit or 0)


def _new_costs(incident: Incident, history: History, now: datetime, config: Config) -> Evidence:
    needs = "New values in [economics], under which contact no longer loses money."
    alert, economics = _alert_of(incident, history, now, config), config.economics
    if incident.rule == "net_loss":
        needs += " For a new offer, a higher save_rate: the holdout then starts afresh."
        if alert.state == "firing" and economics.save_rate > incident.economics.save_rate:
            found = f"A new offer is assumed to save {economics.save_rate:.0%}, which the holdout will test."
            return Evidence(True, needs, found, latest_sunday(now, config.zone))
    if economics == incident.economics:
        fresh = [reading for reading in alert.readings[-1:] if reading.batch_date > incident.batch_date]
        if alert.state == "ok" and fresh and _meets(fresh[0], fresh[0].limit):
            return Evidence(True, needs, f"Newer batches pay at the same costs. {fresh[0].text}")
        return Evidence(False, needs, "The costs are those of the incident.")
    if alert.state == "firing":
        return Evidence(False, needs, alert.message)
    return Evidence(True, needs, f"The costs have changed, and break-even precision is {economics.break_even:.2f}.")


def _alert_of(incident: Incident, history: History, now: datetime, config: Config) -> Alert:
    switched_off = Alert(incident.rule, "unknown", "review", "The rule is off.")
    return next((each for each in alerts_of(history, now, config) if each.rule == incident.rule), switched_off)
