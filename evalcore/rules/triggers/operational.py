"""Alerts about the running of the programme, and not about the model."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.records.analyses import Effect
from evalcore.rules.records.checks import Check, Finding, Verdict
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Reading
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.schedule import DAY, last_day, local_day, sunday_of
from evalcore.rules.wording import first_few

_DRIFT_CODES = frozenset({"score_drift", "feature_drift", "new_category"})
_VIOLATION_DAYS = 28  # how long a breach of the contact log keeps its alert firing


def drift_reviews(check: Check) -> tuple[Finding, ...]:
    """The findings that ask for a review because a column has moved."""
    return tuple(each for each in check.findings if each.code in _DRIFT_CODES and each.action == "review")


def drift_readings(history: History, version: str) -> list[Reading]:
    return [_drift_reading(check) for check in history.batches.values() if check.version == version]


def operational_alerts(history: History, effect: Effect, now: datetime, config: Config) -> Iterator[Alert]:
    today = local_day(now, config.zone)
    latest = history.live_checks[-1] if history.live_checks else None
    reviews = [each for each in latest.findings if each.action == "review"] if latest else []
    late = [each.message for each in reviews if each.code == "late_delivery"]
    others = [each.message for each in reviews if each.code not in _DRIFT_CODES | {"late_delivery"}]
    yield _alert("batch_review", others, "The last batch raised nothing else.", known=bool(latest))
    yield _alert("late_delivery", late, "The last batch came on time.", known=bool(latest))
    yield _alert("missed_sunday", _missed(latest, today), "No Sunday is waiting.", known=bool(latest))
    yield _alert("labels_overdue", _overdue(history, today, config), "No labels are overdue.")
    yield _alert("label_feed", _feed_faults(history), "The label feed looks sound.", known=bool(history.feed))
    yield _alert("run_failed", [each.account for each in history.failing_flows.values()], "No run has failed.")
    audit = effect.audit
    recent = bool(audit and audit.last_violation and (today - audit.last_violation).days < _VIOLATION_DAYS)
    breaches = [
        each.message for each in effect.findings if (recent and each.action == "review") or each.code == "arm_ratio"
    ]
    judged = audit.contacts > 0 if audit else bool(effect.looks)  # a log with no contact vouches for nothing
    yield _alert("contact_log", breaches, "Contacts and arms are as planned.", known=judged)


def _alert(rule: str, faults: Sequence[str], sound: str, *, known: bool = True) -> Alert:
    if faults:
        return Alert(rule, "firing", "review", first_few(faults, 3))
    return Alert(rule, "ok", "review", sound) if known else Alert(rule, "unknown", "review", "Nothing to judge yet.")


def _drift_reading(check: Check) -> Reading:
    if not check.clean:
        return Reading(check.batch_date, "unknown", "The batch is broken, which would explain any drift.")
    moved = [each.message for each in drift_reviews(check)]
    verdict: Verdict = "breach" if moved else check.score_drift.verdict
    quiet = f"Drift is unknown: {check.score_drift.reason}." if verdict == "unknown" else "No column has moved."
    return Reading(check.batch_date, verdict, first_few(moved, 3) or quiet)


def _missed(latest: Check | None, today: date) -> list[str]:
    due = sunday_of(today - DAY)  # the last Sunday that is over
    return (
        [f"The batch of {due} has not been checked, so contact is closed."]
        if latest and latest.batch_date < due
        else []
    )


def _overdue(history: History, today: date, config: Config) -> list[str]:
    labels, reach = config.labels, history.feed.furthest if history.feed else date.min
    ends = {check.batch_date: last_day(check.batch_date, labels.horizon_days) for check in history.batches.values()}
    waiting = [
        batch_date for batch_date, end in ends.items() if end > reach and (today - end).days > labels.overdue_days
    ]
    if not waiting:
        return []
    state = f"is complete only through {reach}" if reach > date.min else "has shown no complete day yet"
    return [f"The labels of {waiting[0]} were due on {ends[waiting[0]] + DAY}, and the label feed {state}."]


def _feed_faults(history: History) -> list[str]:
    faults = [each.message for each in history.feed.findings if each.action == "review"] if history.feed else []
    for kind in (history.early_scores, history.scorecards):
        measured: list[Measurement] = [kind[check.id] for check in history.batches.values() if check.id in kind]
        faults += [
            f"The labels of {each.batch_date} are in doubt: {each.doubt}." for each in measured[-1:] if each.doubt
        ]
    return faults
