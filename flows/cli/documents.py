"""The JSON that programs read. The fields that docs/reference.md lists are never renamed."""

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
    """What `status` and the decisions print: the gate, the open incidents, and each alert's latest reading."""
    incidents = [
        {
            **worded(opened.incident),
            "resuming": {"needs": opened.needs, **worded(opened.evidence)},
            "next_command": opened.next_command,
            "override": opened.override,
        }
        for opened in situation.incidents
    ]
    alerts = []
    for alert in situation.alerts:
        latest = alert.readings[-1] if alert.readings else None
        alerts.append({**_without(alert, "readings"), "latest": latest})
    return {**worded(situation), "incidents": incidents, "alerts": alerts}


def of_check_result(result: CheckResult) -> Document:
    """What `check` prints."""
    reasons = result.situation.reasons if result.situation else ("A past batch is only measured, and gets no permit.",)
    return {"open": result.open, "reasons": reasons, **_of_check(result.check), "report": result.report}


def of_shown(shown: Shown) -> Document:
    """What `show` prints: a batch and, once it is mature, its scorecard."""
    card = shown.scorecard
    document = {
        **_of_check(shown.check),
        "released": shown.released,
        "mature": card is not None,
        "labels_due": shown.labels_due,
        "first_days": shown.early,
        "later_check": _of_check(shown.later) if shown.later else None,
        "report": shown.report,
    }
    if card is None or shown.curves is None:
        return document
    revisions = [{"revision": past.revision, "at": past.at, "positives": past.positives} for past in shown.revisions]
    return {
        **_without(card, "list_outcomes", "check_id", "batch_date"),
        **document,
        "economics": card.economics,  # those behind its gain, and not the check's
        "reliability": shown.curves.reliability,
        "errors": shown.errors,
        "revisions": revisions,
    }


def of_reported(reported: Reported[Any]) -> Document:
    """The result of an analysis, and where its page is."""
    return {**vars(reported.result), "report": reported.report}


def _of_check(check: Check) -> Document:
    return {"batch": check.batch_date, **_without(check, "id", "batch_date")}


def _without(record: object, *names: str) -> Document:
    return {name: value for name, value in worded(record).items() if name not in names}
