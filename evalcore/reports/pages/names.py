"""The pages' file names. All lie in one folder of the store, so they link to each other by name."""

from datetime import date

FOLDER = "reports"
INDEX = "index.html"
THRESHOLD = "threshold.html"
EFFECT = "effect.html"
REPLAY = "replay.html"
RUNBOOK = "runbook.html"
FINGERPRINTS = ".fingerprints.json"  # by page, a digest of what it was last rendered from
_CHARTS = ".charts.json"


def batch_page(batch_date: date) -> str:
    """The page of the batch of this date."""
    return f"batch-{batch_date}.html"


def incident_page(incident: int) -> str:
    """The page of the incident with this id."""
    return f"incident-{incident}.html"


def comparison_page(comparison: int) -> str:
    """The page of the comparison with this id."""
    return f"comparison-{comparison}.html"


def drift_page(batch_date: date, check: int) -> str:
    """How a batch's columns moved. It is named for the check, so that a batch that is checked again gets a new one."""
    return f"drift-{batch_date}-{check}.html"


def drilldown_page(batch_date: date, check: int) -> str:
    """Evidently's page for the same check."""
    return f"evidently-{batch_date}-{check}.html"


def is_of_a_check(name: str) -> bool:
    """Whether this file is a drift page or a drill-down, which goes when its check is replaced."""
    return name.startswith(("drift-", "evidently-")) and name.endswith(".html")


def chart_cache(page: str) -> str:
    """The hidden file that holds the charts of a page as they were last drawn."""
    return f".{page.removesuffix('.html')}{_CHARTS}"


def is_chart_cache(name: str) -> bool:
    """Whether this file holds the charts of some page."""
    return name.startswith(".") and name.endswith(_CHARTS)
