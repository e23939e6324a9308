"""The one Evidently adapter: an interactive look at the columns that moved. No decision rests on it."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from evalcore.reports.pages.drift import batches_named
from evalcore.reports.pages.drilldown_heading import LABELS, ROWS
from evalcore.reports.text.words import clipped, printable
from evalcore.rules.batch import Batch
from evalcore.rules.records.checks import Check

# Evidently escapes nothing: text lands in a script block, in Markdown and in Plotly's own markup.
_LOOKALIKES = str.maketrans("<>&[]`*\\\"'", "‹›＆［］ˋ∗＼″′")
_OFFLINE = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline' "
    '\'unsafe-eval\'; style-src \'unsafe-inline\'; img-src data: blob:; font-src data:"><link rel="icon" href="data:,">'
)


def evidently_page(check: Check, current: Batch, earlier: Mapping[str, Mapping[date, Batch]]) -> str:
    """Evidently's comparison of the columns that moved, with a place for our heading. It holds no id.

    `earlier` has the batches that each column is held against.
    Rows in key order are a random sample, so the first ones serve.
    """
    with warnings.catch_warnings(action="ignore"):  # about its own dependencies, which no user can act on
        from evidently import DataDefinition, Dataset, Report
        from evidently.metrics import MissingValueCount, ValueDrift

    pairs: dict[str, tuple[pd.Series, pd.Series]] = {}
    captions = {}
    for column, batches in earlier.items():
        samples = [(batch, ROWS // len(batches)) for batch in batches.values()]
        name = _safe(column)
        if name in pairs:  # two names can be alike once they are clipped
            name += f" ({len(pairs) + 1})"
        captions[name] = f"This batch (current) against {batches_named(list(batches))} (reference)"
        if column in current.categorical:
            pairs[name] = _capped(_labels(column, [(current, ROWS)]), _labels(column, samples))
        else:
            is_score = column == check.score_drift.column
            pairs[name] = _numbers(column, [(current, ROWS)], is_score), _numbers(column, samples, is_score)
    # Evidently takes one table for each side and draws counts, so every sample must be of one length.
    rows = min(len(side) for pair in pairs.values() for side in pair if len(side))
    pairs = {name: (_thinned(now, rows), _thinned(before, rows)) for name, (now, before) in pairs.items()}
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
    # Results come in the order of the metrics.
    for name, result in zip(filled, snapshot.metric_results.values(), strict=False):
        for widget in result.get_widgets():
            _without_verdict(widget, name, captions[name])
    page: str = snapshot.get_html_str(as_iframe=False)
    title = f"<title>Drift in the batch of {check.batch_date} · churnwatch</title>"
    page = page.replace('<meta charset="UTF-8">', f'<meta charset="UTF-8">{_OFFLINE}{title}', 1)
    return page.replace("<body>", "<body><!--churnwatch--><!--/churnwatch-->", 1).strip()


def _without_verdict(widget: Any, name: str, caption: str) -> None:
    """Puts a caption in place of Evidently's own verdict, and gives its plot the whole width of a phone."""
    if widget.type == "counter":
        widget.params["counters"] = [{"value": name, "label": caption}]
    # The other tab plots values against row order, which means nothing here.
    widget.tabs = [tab for tab in widget.tabs if "DISTRIBUTION" in tab.title.upper()]
    for tab in widget.tabs:
        tab.widget.params["layout"] |= {
            "margin": {"l": 40, "r": 0, "t": 60, "b": 40},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "updatemenus": [],  # both sides have as many rows, so the switch to percent adds nothing
        }


def _thinned(values: pd.Series, rows: int) -> pd.Series:
    """That many of the values, evenly spaced, so that each batch among them keeps its share."""
    if values.empty:
        return values.reindex(range(rows))
    return values.iloc[np.linspace(0, len(values) - 1, rows).round().astype(int)].reset_index(drop=True)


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
    commonest = Counter(now + before).most_common(LABELS)
    kept = {label: _safe(label) for label, rows in commonest if rows >= 10}
    current, earlier = (
        pd.Series([kept.get(label, "(others)") for label in side], dtype=object) for side in (now, before)
    )
    return current, earlier
