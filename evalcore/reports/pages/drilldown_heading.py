"""Our own part of a drill-down: what it covers, and its heading. Unlike Evidently's part, it needs no pandas."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from evalcore.reports.pages.rendering import Frame, render
from evalcore.rules.checks.grounds import Grounds
from evalcore.rules.records.checks import Check, ColumnDrift, Finding
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.triggers.batches import DRIFT, reviews_for

COLUMNS, ROWS, LABELS = 8, 5000, 20  # the most that a drill-down shows
_HEADER = re.compile(r"<!--churnwatch-->.*?<!--/churnwatch-->", re.DOTALL)


@dataclass(frozen=True)
class Heading:
    """What our own heading on Evidently's page says."""

    batch_date: date
    check_id: int
    findings: tuple[Finding, ...]
    rows: int
    labels: int


def with_rows(drift: ColumnDrift, check: Check, grounds: Grounds, history: CheckHistory) -> list[Check]:
    """The checks that a column was held against, less those that are pruned.

    A new category can be found before there is a reference. It is then shown against the last clean batch.
    """
    ids = grounds.of(drift, check) or grounds.previous
    return [history.checks_by_id[check_id] for day, check_id in ids.items() if day >= history.pruned_before]


def headed(check: Check, frame: Frame, page: str, now: datetime) -> str:
    """The page with our own heading, which says what was found and shows the overrides in force."""
    findings = reviews_for(DRIFT.code, check)[:COLUMNS]
    view = Heading(check.batch_date, check.id, tuple(findings), rows=ROWS, labels=LABELS)
    heading = render("drilldown.html", view, frame, now=now)
    return _HEADER.sub(lambda _: f"<!--churnwatch-->{heading}<!--/churnwatch-->", page, count=1)


def is_whole(page: str) -> bool:
    """Whether a stored drill-down has its heading and its end."""
    return bool(_HEADER.search(page)) and page.rstrip().endswith("</html>")
