"""The pages' file names. All lie in one folder of the store, so they link to each other by name."""

from datetime import date

FOLDER = "reports"
INDEX = "index.html"
THRESHOLD = "threshold.html"
EFFECT = "effect.html"
REPLAY = "replay.html"


def batch_page(sunday: date) -> str:
    return f"batch-{sunday}.html"


def incident_page(incident: int) -> str:
    return f"incident-{incident}.html"
