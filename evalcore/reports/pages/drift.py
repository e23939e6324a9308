"""The drift page: how each column moved, from the batches and on the bins that its check used."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import floor, isclose

import numpy as np

from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Axis, Chart, boxes
from evalcore.reports.text.words import clipped, listed, rounded
from evalcore.rules.checks.movement import compared, label_bins
from evalcore.rules.checks.profiles import category_counts, decile_edges, number_counts, percentile
from evalcore.rules.records.checks import Check, ColumnDrift, ColumnProfile, Finding, Profile
from evalcore.rules.triggers.batches import DRIFT, reviews_for
from evalcore.stats.arrays import Floats

_CHARTED = 24  # columns
_NEW_LABELS = 5
_FEWEST_NAMED = 10  # rows. A label that fewer hold might name a customer
_BLANK = "blank or invalid"


@dataclass(frozen=True)
class Movement:
    """One column beside the batches that its check held it against."""

    drift: ColumnDrift
    against: tuple[date, ...]
    left_out: tuple[date, ...]  # reference batches in which it was down, or unlike the others
    season: float  # the part of its limit that allows for the season
    usually: str  # its typical value in those batches
    how: str
    chart: Chart | None


@dataclass(frozen=True)
class DriftView:
    """All that a drift page shows."""

    check: Check
    again: bool  # it is a later check of a date whose list was already released
    moved: tuple[tuple[Movement, tuple[Finding, ...]], ...]
    moved_left_out: int
    others: tuple[ColumnDrift, ...]
    drilldown: str | None


def moved_columns(check: Check) -> list[ColumnDrift]:
    """The columns with a drift finding, furthest moved first."""
    named = {finding.column for finding in reviews_for(DRIFT.code, check)}
    moved = [drift for drift in check.drifts if drift.column in named]
    return sorted(moved, key=lambda drift: drift.psi or 0, reverse=True)


def drift_view(check: Check, profiles: Profiles, *, again: bool, drilldown: str | None) -> DriftView:
    """The page of a check that has a drift finding."""
    moved, findings = moved_columns(check), reviews_for(DRIFT.code, check)
    shown = []
    for drift in moved[:_CHARTED]:
        own = tuple(finding for finding in findings if finding.column == drift.column)
        shown.append((movement_of(drift, check, profiles), own))
    others = tuple(drift for drift in check.drifts if drift not in moved)
    return DriftView(check, again, tuple(shown), len(moved[_CHARTED:]), others, drilldown)


def columns_before(drift: ColumnDrift, check: Check, profiles: Profiles) -> dict[date, ColumnProfile]:
    """The column in each batch that it is held against. With no reference yet, that is the last clean batch."""
    batches = profiles.score_reference if drift.column == check.score_drift.column else profiles.reference
    if (drift.calendar or not batches) and check.compared_with and profiles.previous:
        batches = {check.compared_with: profiles.previous}
    columns = {day: column_in(profile, drift.column) for day, profile in batches.items()}
    return {day: column for day, column in columns.items() if column and column.rows}


def column_in(profile: Profile, name: str) -> ColumnProfile | None:
    """The score or the feature of this name."""
    return profile.score if profile.score.name == name else profile.feature(name)


def movement_of(drift: ColumnDrift, check: Check, profiles: Profiles) -> Movement:
    """How a column differs from its reference. The verdict, the PSI and the limit stay those that were recorded."""
    own, candidates = column_in(profiles.own, drift.column), columns_before(drift, check, profiles)
    if own is None or not own.rows:
        return Movement(drift, (), (), 0, usually="", how="", chart=None)
    again, before = compared(own, list(candidates.values()), profiles.limits)
    against = tuple(day for day, column in candidates.items() if any(column is kept for kept in before))
    left_out = tuple(day for day in candidates if day not in against)
    if not before:
        return Movement(drift, (), (), 0, usually="", how="", chart=None)

    season = 0.0
    if not drift.calendar and drift.limit and again.limit and isclose(again.psi or 0, drift.psi or 0):
        season = round(drift.limit - again.limit, 2)
    if before[0].labels:
        labels, now, then = _label_shares(own, before)
        how = _how_labels_moved(labels, now, then)
    else:
        edges = decile_edges(before)
        whole = all(knot == floor(knot) for column in (own, *before) for knot in column.knots)
        now, then = _shares([number_counts(own, edges)]), _shares([number_counts(past, edges) for past in before])
        labels = _ranges(edges, whole=whole)
        how = _how_numbers_moved(edges, now, then, whole=whole)
    chart = _chart(drift, how, labels, now=now, then=then)
    return Movement(drift, against, left_out, max(season, 0), usually=typical(before), how=how, chart=chart)


def typical(columns: Sequence[ColumnProfile]) -> str:
    """The median, or the commonest label, of a column in one batch or several. Empty if it has no value."""
    filled = [column for column in columns if column.valid]
    filled = [column for column in filled if bool(column.labels) == bool(filled[-1].labels)]
    if not filled:
        return ""
    if filled[-1].labels:
        label = filled[-1].labels[0]
        if filled[-1].counts[0] < max(_FEWEST_NAMED, 0.01 * filled[-1].rows):
            return "no common value"
        share = _shares([category_counts(column, [label]) for column in filled])[0]
        return f"{clipped(label, 24)} ({share:.0%})"
    medians = sorted(percentile(column, 0.5) for column in filled)
    return rounded(medians[len(medians) // 2])


def _shares(counts: Sequence[Floats]) -> Floats:
    total = np.sum(counts, axis=0)
    return np.asarray(total / total.sum())


def _label_shares(own: ColumnProfile, before: Sequence[ColumnProfile]) -> tuple[list[str], Floats, Floats]:
    """The check's bins, with the commonest of the batch's other labels named too."""
    labels = label_bins(before)
    fewest = max(_FEWEST_NAMED, 0.01 * own.rows)
    common = [label for label, count in zip(own.labels, own.counts, strict=True) if count >= fewest]
    labels += [label for label in common if label not in labels][:_NEW_LABELS]
    rows = np.max([category_counts(column, labels) for column in (own, *before)], axis=0)
    labels = [label for label, count in zip(labels, rows, strict=False) if count >= _FEWEST_NAMED]
    now, then = _shares([category_counts(own, labels)]), _shares([category_counts(past, labels) for past in before])
    return [*(f"“{clipped(label, 32)}”" for label in labels), "any other value", _BLANK], now, then


def _ranges(edges: Floats, *, whole: bool) -> list[str]:
    """A name for each bin of numbers, and last for the blanks."""
    if not whole:
        ends = _apart(edges)
        inner = [f"{low} to {high}" for low, high in pairwise(ends)]
        return [f"up to {ends[0]}", *inner, f"over {ends[-1]}", _BLANK]
    tops = [floor(edge) for edge in edges]
    inner = []
    for below, top in pairwise(tops):
        inner.append(f"{top:,}" if top <= below + 1 else f"{below + 1:,} to {top:,}")
    return [f"up to {tops[0]:,}", *inner, f"{tops[-1] + 1:,} or more", _BLANK]


def _apart(edges: Floats) -> list[str]:
    """The edges with the fewest digits that tell them apart."""
    for digits in (3, 4, 6):
        ends = [f"{float(f'{edge:.{digits}g}'):z,.10g}" for edge in edges]
        if len(set(ends)) == len(ends):
            return ends
    return [f"{edge:z,.10g}" for edge in edges]


def _against(now: float, then: float) -> str:
    return f"{now:.0%} of customers, against {then:.0%}"


def _how_numbers_moved(edges: Floats, now: Floats, then: Floats, *, whole: bool) -> str:
    """Told at the edges where the shares above differ most. A median can stay put while a third of customers move."""
    ends = [f"{floor(edge):,}" for edge in edges] if whole else _apart(edges)
    blanks = f"It is blank or invalid for {_against(now[-1], then[-1])}."
    if now[-1] == 1:
        return blanks
    over_now, over_then = (1 - np.cumsum(shares[:-1] / shares[:-1].sum())[:-1] for shares in (now, then))
    gaps = over_now - over_then
    up, down = int(gaps.argmax()), int(gaps.argmin())
    rise, fall = max(gaps[up], 0), max(-gaps[down], 0)
    blank_gap = abs(now[-1] - then[-1])
    if blank_gap > 2 * max(rise, fall):
        return blanks

    higher = f"over {ends[up]} for {_against(abs(over_now[up]), abs(over_then[up]))}"
    lower = f"{ends[down]} or less for {_against(1 - over_now[down], 1 - over_then[down])}"
    if max(rise, fall) < 0.01:
        how = "Its values have hardly changed."
    elif min(rise, fall) > max(rise, fall) / 2 and up > down:
        how = f"It has spread out: it is {lower}, and {higher}."
    elif min(rise, fall) > max(rise, fall) / 2:
        between = (abs(over[up] - over[down]) for over in (over_now, over_then))
        how = f"It has bunched up: it is over {ends[up]} and at most {ends[down]} for {_against(*between)}."
    elif rise > fall:
        how = f"It has moved up: it is {higher}."
    else:
        how = f"It has moved down: it is {lower}."
    return f"{how} {blanks}" if blank_gap > max(rise, fall, 0.02) / 2 else how


def _how_labels_moved(labels: Sequence[str], now: Floats, then: Floats) -> str:
    gaps = now - then
    up, down = int(gaps.argmax()), int(gaps.argmin())
    if gaps[up] < 0.005:
        return "Its mix has hardly changed."
    return (
        f"Its mix has moved: it is {labels[up]} for {_against(now[up], then[up])}, "
        f"and {labels[down]} for {now[down]:.0%}, against {then[down]:.0%}."
    )


def _chart(drift: ColumnDrift, how: str, labels: Sequence[str], *, now: Floats, then: Floats) -> Chart:
    """A pair of bars for each bin that holds anybody. Bins as rows keep their names readable on a phone."""
    held = [place for place in range(len(labels)) if now[place] or then[place]]
    earlier = [(0.0, row - 0.38, float(then[place]), row - 0.02) for row, place in enumerate(held)]
    current = [(0.0, row + 0.02, float(now[place]), row + 0.38) for row, place in enumerate(held)]
    marks = (
        boxes(earlier, "muted", "The last batch" if drift.calendar else "Reference"),
        boxes(current, "main", "This batch", "solid"),
    )
    rows = Axis(rows=tuple(labels[place] for place in held))
    share = Axis("Share of customers", "percent", include=(0,))
    return Chart(f"How {clipped(drift.column)} moved", how, share, rows, marks)


def batches_named(days: Sequence[date]) -> str:
    """A few batch dates, or the span of many."""
    if len(days) == 1:
        return f"the batch of {days[0]}"
    if len(days) <= 4:
        return f"the batches of {listed(days)}"
    return f"the {len(days)} batches from {days[0]} to {days[-1]}"
