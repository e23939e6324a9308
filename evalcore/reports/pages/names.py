"""The pages' file names. All lie in one folder of the store, so they link to each other by name."""

from datetime import date

FOLDER = "reports"
INDEX = "index.html"
THRESHOLD = "threshold.html"
EFFECT = "effect.html"
REPLAY = "replay.html"
RUNBOOK = "runbook.html"


def batch_page(batch_date: date) -> str:
    return f"batch-{batch_date}.html"


def incident_page(incident: int) -> str:
    return f"incident-{incident}.html"


def comparison_page(comparison: int) -> str:
    return f"comparison-{comparison}.html"


def drilldown_page(batch_date: date, check: int) -> str:
    """Named for the check, so that a Sunday checked again gets a new one."""
    return f"drift-{batch_date}-{check}.html"


def is_drilldown(name: str) -> bool:
    return name.startswith("drift-") and name.endswith(".html")
