"""The one Evidently adapter: an interactive look at the columns that moved. No decision rests on it."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pandas as pd

from evalcore.reports.pages.rendering import Frame, render
from evalcore.reports.text.words import clipped, printable
from evalcore.rules.batch import Batch
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.triggers.batches import DRIFT, reviews_for

_ROWS, _COLUMNS, _LABELS = 5000, 8, 20
_HEADER = re.compile(r"<!--churnwatch-->.*?<!--/churnwatch-->", re.DOTALL)
# Evidently escapes nothing: text lands in a script block, in Markdown and in Plotly's own markup.
_LOOKALIKES = str.maketrans("<>&[]`*\\\"'", "‹›＆［］ˋ∗＼″′")
_OFFLINE = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline' "
    '\'unsafe-eval\'; style-src \'unsafe-inline\'; img-src data: blob:; font-src data:"><link rel="icon" href="data:,">'
)


@dataclass(frozen=True)
class Heading:
    """What our own heading on Evidently's page says."""

    batch_date: date
    findings: tuple[Finding, ...]
    rows: int
    labels: int


def moved_columns(check: Check) -> list[str]:
    """The columns with a drift finding, furthest moved first, as many as one page takes."""
    named = {finding.column for finding in reviews_for(DRIFT.code, check)}
    moved = [drift for drift in check.drifts if drift.column in named]
    moved.sort(key=lambda drift: drift.psi or 0, reverse=True)
    return [drift.column for drift in moved[:_COLUMNS]]


def compared_with(check: Check, history: CheckHistory) -> list[date]:
    """The reference's batches that still have rows, or else the last clean batch."""
    for days in (check.reference, (check.compared_with,)):
        kept = [day for day in days if day and day >= history.pruned_before]
        if kept:
            return kept
    return []


def headed(check: Check, frame: Frame, page: str, now: datetime) -> str:
    """The page with our own heading, which says what was found and shows the overrides in force."""
    findings = reviews_for(DRIFT.code, check)[:_COLUMNS]
    view = Heading(check.batch_date, tuple(findings), rows=_ROWS, labels=_LABELS)
    heading = render("drilldown.html", view, frame, now=now)
    return _HEADER.sub(lambda _: f"<!--churnwatch-->{heading}<!--/churnwatch-->", page, count=1)


def is_whole(page: str) -> bool:
    """Whether a stored drill-down has its heading and its end."""
    return bool(_HEADER.search(page)) and page.rstrip().endswith("</html>")


def evidently_page(check: Check, current: Batch, earlier: Sequence[Batch]) -> str:
    """Evidently's comparison of the columns that moved, with a place for our heading. It holds no id.

    Rows in key order are a random sample, so the first ones serve.
    """
    with warnings.catch_warnings(action="ignore"):  # about its own dependencies, which no user can act on
        from evidently import DataDefinition, Dataset, Report
        from evidently.metrics import MissingValueCount, ValueDrift

    samples = [(batch, _ROWS // len(earlier)) for batch in earlier]
    pairs: dict[str, tuple[pd.Series, pd.Series]] = {}
    for column in moved_columns(check):
        name = _safe(column)
        if name in pairs:  # two names can be alike once they are clipped
            name += f" ({len(pairs) + 1})"
        if column in current.categorical:
            pairs[name] = _capped(_labels(column, [(current, _ROWS)]), _labels(column, samples))
        else:
            is_score = column == check.score_drift.column
            pairs[name] = _numbers(column, [(current, _ROWS)], is_score), _numbers(column, samples, is_score)
    numeric = [name for name, (values, _) in pairs.items() if values.dtype == float]
    definition = DataDefinition(numerical_columns=numeric, categorical_columns=[n for n in pairs if n not in numeric])
    # Evidently drops blanks before it compares, and raises on a column with nothing else.
    filled = [name for name, pair in pairs.items() if all(side.notna().any() for side in pair)]
    blank = [name for name, pair in pairs.items() if any(side.isna().any() for side in pair)]
    metrics = [ValueDrift(column=name, method="psi") for name in filled]
    metrics += [MissingValueCount(column=name) for name in blank]
    with warnings.catch_warnings(action="ignore"):
        now, before = (
            Dataset.from_pandas(pd.DataFrame({name: pair[side] for name, pair in pairs.items()}), definition)
            for side in (0, 1)
        )
        snapshot = Report(metrics).run(now, before)
    for widget in [widget for result in snapshot.metric_results.values() for widget in result.get_widgets()]:
        # The other tab plots values against row order, which means nothing here.
        widget.tabs = [tab for tab in widget.tabs if "DISTRIBUTION" in tab.title.upper()] or widget.tabs
    page: str = snapshot.get_html_str(as_iframe=False)
    title = f"<title>Drift in the batch of {check.batch_date} · churnwatch</title>"
    page = page.replace('<meta charset="UTF-8">', f'<meta charset="UTF-8">{_OFFLINE}{title}', 1)
    return page.replace("<body>", "<body><!--churnwatch--><!--/churnwatch-->", 1).strip()


def _safe(text: str) -> str:
    return clipped(printable(text), 40).translate(_LOOKALIKES)


def _numbers(column: str, samples: Sequence[tuple[Batch, int]], is_score: bool) -> pd.Series:
    parts = [(batch.scores if is_score else batch.numeric.get(column, np.empty(0)))[:rows] for batch, rows in samples]
    values = np.concatenate(parts)
    known = values[np.isfinite(values)]
    # Its bins span the whole range, so one wild value would hide a shift, or ask for millions of bins.
    low, high = np.quantile(known, [0.005, 0.995], method="nearest") if len(known) else (0, 0)
    return pd.Series(np.where(np.isfinite(values), values.clip(low, high), np.nan))


def _labels(column: str, samples: Sequence[tuple[Batch, int]]) -> list[str]:
    labels = []
    for batch, rows in samples:
        if column in batch.categorical:
            values = batch.categorical[column]
            labels += [values.labels[code] if code >= 0 else "(blank)" for code in values.codes[:rows].tolist()]
    return labels


def _capped(now: list[str], before: list[str]) -> tuple[pd.Series, pd.Series]:
    """Only the commonest labels keep their names. One that few rows hold might name a customer."""
    commonest = Counter(now + before).most_common(_LABELS)
    kept = {label: _safe(label) for label, rows in commonest if rows >= 10}
    current, earlier = (
        pd.Series([kept.get(label, "(others)") for label in side], dtype=object) for side in (now, before)
    )
    return current, earlier
