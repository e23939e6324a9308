"""The charts of one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from math import ceil, inf

import numpy as np

from evalcore.config.schema import Drift
from evalcore.reports.charts.chart import Axis, Chart, boxes, dots, level, line, steps, uprights, whiskers
from evalcore.reports.text.words import clipped, estimated, number
from evalcore.rules.checks.profiles import count_upto, percentile
from evalcore.rules.records.checks import Check, ColumnProfile, Profile
from evalcore.rules.records.scorecards import Curves, Group, Scorecard, Step
from evalcore.stats.arrays import Floats

_BINS = 20
_SLICE_ROWS = 12
_UNIT = (0.0, 1.0)


@dataclass(frozen=True)
class Profiles:
    """A batch's columns, and those that it was held against."""

    own: Profile
    reference: Mapping[date, Profile]  # the features'
    score_reference: Mapping[date, Profile]
    previous: Profile | None
    limits: Drift


def distribution(check: Check, profiles: Profiles) -> Chart | None:
    """The histogram of a batch's scores, against its reference and the last clean batch. None with no valid score."""
    own = profiles.own.score
    if not own.valid:
        return None
    batches = profiles.score_reference or profiles.reference
    reference = [profile.score for profile in batches.values() if profile.score.valid]
    previous = [profiles.previous.score] if profiles.previous and profiles.previous.score.valid else []
    bins = _rank_bins if check.score_is == "rank" else _probability_bins
    edges, name = bins(check.threshold, [own, *reference, *previous])
    width = edges[1] - edges[0]

    def outline(columns: Sequence[ColumnProfile]) -> list[tuple[float, float]]:
        shares = _shares(columns, edges) if columns else []
        return list(zip(edges.tolist(), [*shares, *shares[-1:]], strict=False))

    gap = width / 20
    bars = [(x + gap, 0.0, x + width - gap, share) for x, share in outline([own])[:-1]]
    says = f"The median score is {percentile(own, 0.5):.3f}"
    if reference:
        usual = np.median([percentile(scores, 0.5) for scores in reference])
        says += f", against {usual:.3f} in the reference"
    says += "."
    marks = (
        boxes(bars, "main", "This batch"),
        steps(outline(reference), "ink", "Reference"),
        steps(outline(previous), "third", f"Last clean batch, {check.compared_with}", "dashed"),
        uprights([check.threshold], "second", f"Threshold {check.threshold:g}"),
    )
    x = Axis(name, limits=(float(edges[0]), float(edges[-1])))
    return Chart("Score distribution", says, x, Axis("Share of customers", "percent", include=(0,)), marks)


def _probability_bins(threshold: float, columns: Sequence[ColumnProfile]) -> tuple[Floats, str]:
    """The histogram's edges, and the name of its axis."""
    top = max(threshold * 1.1, *(percentile(scores, 0.99) for scores in columns))
    edges = np.linspace(0, min(1.0, max(0.1, ceil(top * 10) / 10)), _BINS + 1)
    return edges, "Score" if edges[-1] == 1 else "Score (the last bar holds all higher ones)"


def _rank_bins(threshold: float, columns: Sequence[ColumnProfile]) -> tuple[Floats, str]:
    """The same for ranks. Values in even steps, such as deciles or points, get as many steps in every bar."""
    low = min(threshold, *(percentile(scores, 0.01) for scores in columns))
    high = max(threshold, *(percentile(scores, 0.99) for scores in columns))
    knots = np.unique(np.concatenate([scores.knots for scores in columns]))
    gaps = np.diff(knots)
    step = float(gaps.min()) if len(gaps) else max(1.0, abs(low))
    if step * 1000 > high - low and np.allclose(gaps / step, np.round(gaps / step), rtol=0, atol=1e-3):
        start = knots[0] + step * (np.floor((low - knots[0]) / step + 1e-3) - 0.5)
        width = step * ceil((high - start) / step / _BINS)
        edges = start + width * np.arange(ceil((high - start) / width) + 1)
    else:
        margin = (high - low or step) / 50
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
    beyond = knots[0] < edges[0] or knots[-1] > edges[-1]
    return edges, "Score (the end bars hold all beyond them)" if beyond else "Score"


def _shares(columns: Sequence[ColumnProfile], edges: Floats) -> list[float]:
    valid = sum(column.valid for column in columns)
    upto = np.sum([count_upto(column, edges[1:-1]) for column in columns], axis=0)
    return [float(share) for share in np.diff([0, *upto, valid]) / valid]


def roc(card: Scorecard, curves: Curves) -> Chart | None:
    """The ROC curve, with the list marked on it. None where ROC-AUC is undefined."""
    if card.metrics.roc_auc.value is None:
        return None
    counts = card.weighted_confusion
    points = [(step.false_positive_rate or 0, step.recall) for step in curves.steps]
    marks = (
        line([(0, 0), (1, 1)], "muted", "Chance", "dashed"),
        line([(0, 0), *points], label="Model"),
        dots([(counts.fp / (counts.fp + counts.tn or 1), card.metrics.recall.value)], "ink", "The list", "crosses"),
    )
    says = f"The area under the curve is {estimated(card.metrics.roc_auc, 'fine')}."
    return Chart("ROC curve", says, Axis("False positive rate", limits=_UNIT), Axis("Recall", limits=_UNIT), marks)


def precision_recall(card: Scorecard, curves: Curves) -> Chart | None:
    """The precision-recall curve, with the list marked on it. None where average precision is undefined."""
    metrics = card.metrics
    if metrics.average_precision.value is None:
        return None
    known = [(step.recall, step.precision) for step in curves.steps]
    points = [(x, y) for x, y in known if x is not None and y is not None]
    # Each precision holds over the recall that its step adds, as average precision counts it.
    held = [(x, y) for (x, _), (_, y) in zip([(0.0, 0.0), *points], [*points, *points[-1:]], strict=False)]
    marks = (
        level(metrics.churn_rate.value, "muted", "Chance"),
        steps(held, label="Model"),
        dots([(metrics.recall.value, metrics.precision.value)], "ink", "The list", "crosses"),
    )
    says = f"Average precision is {estimated(metrics.average_precision, 'fine')}."
    return Chart("Precision and recall", says, Axis("Recall", limits=_UNIT), Axis("Precision", limits=_UNIT), marks)


def reliability(card: Scorecard, curves: Curves) -> Chart | None:
    """Observed against predicted churn in each bin of scores. None if no bin has a figure."""
    bins = [(group.predicted, group.observed) for group in curves.reliability if group.predicted is not None]
    bins = [(x, observed) for x, observed in bins if observed.value is not None]
    if not bins:
        return None
    top = min(1.0, ceil(10.5 * max(max(x, observed.high or 0) for x, observed in bins)) / 10)
    marks = (
        line([(0, 0), (top, top)], "muted", "Calibrated", "dashed"),
        whiskers(bins, label="95% interval"),
        dots(((x, observed.value) for x, observed in bins), label="Score bin"),
    )
    says = f"Observed churn is {estimated(card.metrics.observed_expected)} times what the scores expect."
    x, y = Axis("Predicted churn", "percent", (0, top)), Axis("Observed churn", "percent", (0, top))
    return Chart("Reliability", says, x, y, marks)


def gain_curve(check: Check, card: Scorecard, curves: Curves) -> Chart | None:
    """The expected gain of each list size, to a little past the cap. None where no gain is known."""
    reach = max(2 * check.cap, round(1.1 * check.list_size))
    known = [step for step in curves.steps if step.gain is not None]
    if not known:
        return None
    shown = [step for step in known if step.size <= reach] or known[:1]
    if shown[-1].size > reach:  # ties make even the first step longer than that
        reach = round(1.1 * shown[-1].size)
    reach = min(reach, max(known[-1].size, check.cap))
    points = [(0.0, 0.0), *((step.size, step.gain or 0) for step in shown), (reach, shown[-1].gain or 0)]
    marks = (
        boxes([(check.cap, -inf, inf, inf)], "warn", f"Over the cap of {check.cap:,}"),
        level(0, "muted", "Contact nobody"),
        steps(points, label="All who could be listed from a score up"),
        dots([(check.list_size, card.metrics.gain.value)], "ink", "The list", "crosses"),
    )
    x = Axis("List size", "whole", (0, reach))
    return Chart("Expected gain by list size", _best_step(known, check, card), x, Axis("Gain"), marks)


def _best_step(known: Sequence[Step], check: Check, card: Scorecard) -> str:
    best = max((step for step in known if step.size <= check.cap), key=lambda step: step.gain or 0, default=None)
    own = card.metrics.gain.value or 0
    if own > 0 and check.list_size <= check.cap and (best is None or (best.gain or 0) <= own):
        return f"No step within the cap gains more than the list itself, at {number(own, 'whole')}."
    if best is None or (best.gain or 0) <= 0:
        return "No step within the cap gains more than contacting nobody."
    return (
        f"With hindsight, and for this batch alone, the best step within the cap is the top {best.size:,} "
        f"(scores from {best.threshold:.3f}), at {number(best.gain, 'whole')}."
    )


def by_gap(groups: Sequence[Group]) -> list[Group]:
    """The slices with a figure, those furthest outside their interval first."""

    def gap(group: Group) -> tuple[float, float]:
        predicted, seen = group.predicted or 0, group.observed
        outside = max((seen.low or 0) - predicted, predicted - (seen.high or 1), 0)
        return outside, abs((seen.value or 0) - predicted)

    known = (group for group in groups if group.predicted is not None and group.observed.value is not None)
    return sorted(known, key=gap, reverse=True)


def slices(groups: Sequence[Group], title: str = "Slices") -> Chart | None:
    """Predicted and observed churn in the slices with the clearest gaps. None if no slice has a figure."""
    worst = by_gap(groups)[:_SLICE_ROWS]
    if not worst:
        return None
    rows: list[str] = []
    shown: list[tuple[int, Group]] = []
    for column, members in groupby((group for group in groups if group in worst), lambda group: group.column):
        rows.append(clipped(column))
        for group in members:
            shown.append((len(rows), group))
            rows.append(clipped(group.label))
    first = worst[0]
    says = (
        f"The clearest gap is in {clipped(first.column)} “{clipped(first.label)}”: predicted "
        f"{number(first.predicted, 'percent')}, observed {estimated(first.observed, 'percent')}."
    )
    marks = (
        whiskers(((row, group.observed) for row, group in shown), label="95% interval", across=True),
        dots(((group.observed.value, row) for row, group in shown), label="Observed"),
        dots(((group.predicted, row) for row, group in shown), "ink", "Predicted", "crosses"),
    )
    y = Axis(rows=tuple(rows), headings=tuple(sorted({*range(len(rows))} - {row for row, _ in shown})))
    return Chart(title, says, Axis("Churn", "percent", include=(0,)), y, marks)
