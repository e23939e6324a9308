"""The JSON that programs read. Fields may be added here, but never renamed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from evalcore.reports.text.sentences import worded

if TYPE_CHECKING:
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.jobs.monitor.check import CheckResult
    from evalcore.jobs.publish.show import Shown
    from evalcore.rules.incidents.status import Situation
    from evalcore.rules.records.checks import Check

Document = dict[str, Any]


def of_situation(situation: Situation) -> Document:
    incidents = [
        {
            **worded(each.incident),
            "resuming": {"needs": each.needs, **worded(each.evidence)},
            "next_command": each.next_command,
            "override": each.override,
        }
        for each in situation.incidents
    ]
    alerts = [
        {**_without(alert, "readings"), "latest": next(reversed(alert.readings), None)} for alert in situation.alerts
    ]
    return {**worded(situation), "incidents": incidents, "alerts": alerts}


def of_check_result(result: CheckResult) -> Document:
    reasons = result.situation.reasons if result.situation else ("A past Sunday is only measured, and gets no permit.",)
    return {"open": result.open, "reasons": reasons, **_of_check(result.check), "report": result.report}


def of_shown(shown: Shown) -> Document:
    card = shown.scorecard
    document = {
        **_of_check(shown.check),
        "released": shown.released,
        "mature": card is not None,
        "labels_due": shown.labels_due,
        "first_days": shown.early,
        "report": shown.report,
    }
    if card is None or shown.curves is None:
        return document
    revisions = [{"revision": each.revision, "at": each.at, "positives": each.positives} for each in shown.revisions]
    return {
        **_without(card, "list_outcomes", "check_id", "sunday"),
        **document,
        "reliability": shown.curves.reliability,
        "errors": shown.errors,
        "revisions": revisions,
    }


def of_reported(found: Reported[Any]) -> Document:
    return {**vars(found.result), "report": found.report}


def _of_check(check: Check) -> Document:
    return {"batch": check.batch_date, **_without(check, "id", "sunday")}


def _without(record: object, *names: str) -> Document:
    return {name: value for name, value in worded(record).items() if name not in names}
