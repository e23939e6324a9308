"""How far each column has moved, and whether that is more than chance and the reference's own variation explain."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import pi, sin

import numpy as np

from evalcore.config.schema import Drift
from evalcore.rules.checks.pairing import Pairing, calendar_step
from evalcore.rules.checks.profiles import category_counts, decile_edges, history_of, number_counts, usual_blank_share
from evalcore.rules.records.checks import Check, ColumnDrift, ColumnProfile, Profile
from evalcore.rules.records.facts import fact
from evalcore.stats.arrays import Floats
from evalcore.stats.drift import psi, psi_by_chance

_CATEGORY_BINS = 20
_OWN_VARIATION = 2  # a batch may be this many times as far from the reference as its own weeks are from each other
_MOST_VARIATION = 0.3  # so that an unsteady reference still catches a shift of one standard deviation
_CREEP = 0.4  # of `drift.psi`: the most that a column moves from one batch to the next without it being a step
_SEASON = 4  # times `drift.psi`. By default that is a swing of a third of a standard deviation either way


def feature_drifts(
    profile: Profile,
    reference: Sequence[Profile],
    last: Profile | None,
    pairing: Pairing | None,
    *,
    calendar: Collection[str],
    limits: Drift,
) -> Iterator[ColumnDrift]:
    """Each feature's drift. One that moves with the calendar is held against the `last` batch.

    One that has only crept away from the reference may go as far as a season would take it.
    """
    rising = {drift.column for drift in pairing.earlier.feature_drift if drift.calendar} if pairing else set()
    for column in profile.features:
        declared = column.name in calendar
        step = calendar_step(pairing, column.name, known=declared or column.name in rising)
        before = last.feature(column.name) if last else None
        if before and (declared or step is not None):
            moved_on = replace(before, knots=tuple(knot + (step or 0) for knot in before.knots))
            drift = replace(column_drift(column, [moved_on], limits), calendar=True)
            # A sudden rise for everybody is a shift, not the calendar, and goes on to the reference like any other.
            if declared or drift.verdict != "breach":
                yield drift
                continue
        drift = column_drift(column, history_of(column.name, reference), limits)
        if drift.verdict == "breach" and before and pairing and _crept(column, before, pairing.earlier, limits):
            drift = _allowing_for_the_season(drift, pairing, limits)
        yield drift


def _crept(column: ColumnProfile, before: ColumnProfile, earlier: Check, limits: Drift) -> bool:
    """Whether the column was within its limit in the last batch, and has hardly moved since."""
    was_within = any(drift.column == column.name and drift.verdict == "ok" for drift in earlier.feature_drift)
    small = limits.model_copy(update={"psi": limits.psi * _CREEP})
    return was_within and column_drift(column, [before], small).verdict == "ok"


def _allowing_for_the_season(drift: ColumnDrift, pairing: Pairing, limits: Drift) -> ColumnDrift:
    """Raises the limit by what a yearly swing can do between the reference and this batch."""
    reference = pairing.earlier.reference
    if not reference or drift.psi is None or drift.limit is None:
        return drift
    days = (pairing.earlier.batch_date - reference[0]).days + pairing.days
    limit = drift.limit + _SEASON * limits.psi * sin(pi * min(days / 365, 0.5)) ** 2
    return replace(drift, verdict="breach" if drift.psi > limit else "ok", limit=limit)


def column_drift(column: ColumnProfile, reference: Sequence[ColumnProfile], limits: Drift) -> ColumnDrift:
    """PSI on the reference's bins, against a limit that allows for sample size and the reference's own variation."""
    return compared(column, reference, limits)[0]


def compared(
    column: ColumnProfile, reference: Sequence[ColumnProfile], limits: Drift
) -> tuple[ColumnDrift, list[ColumnProfile]]:
    """The column's drift, and those of the reference's batches that it rests on."""
    usual = usual_blank_share(reference)
    unknown = ColumnDrift(column.name, "unknown", column.blank_share, usual)
    # A week in which the column was down says nothing about how it usually varies.
    weeks = [week for week in reference if week.valid and week.blank / week.rows < (usual or 0) + 0.25]
    weeks = [week for week in weeks if not column.valid or bool(week.labels) == bool(column.labels)]
    if not weeks:
        return replace(unknown, reason=fact("drift.no_reference")), weeks
    reference_rows = sum(week.rows for week in weeks)
    if min(column.rows, reference_rows) < limits.min_rows:
        return replace(unknown, reason=fact("drift.too_few_rows")), weeks
    *counts, actual = _binned([*weeks, column], weeks)
    variation = _variation(counts)
    odd = _odd_week(counts, limits) if variation > limits.psi else None
    if odd is not None:
        return compared(column, weeks[:odd] + weeks[odd + 1 :], limits)
    total = np.sum(counts, axis=0)
    bins = int(np.count_nonzero(total))
    limit = limits.psi + psi_by_chance(bins, column.rows, reference_rows)
    limit += min(_OWN_VARIATION * variation, _MOST_VARIATION)
    value = _psi(total, actual)
    return replace(unknown, verdict="breach" if value > limit else "ok", psi=value, limit=limit), weeks


def _binned(columns: Sequence[ColumnProfile], reference: Sequence[ColumnProfile]) -> list[Floats]:
    if not reference[0].labels:
        edges = decile_edges(reference)
        return [number_counts(column, edges) for column in columns]
    labels = label_bins(reference)
    return [category_counts(column, labels) for column in columns]


def label_bins(reference: Sequence[ColumnProfile]) -> list[str]:
    """The labels that have a bin of their own: the reference's commonest, down to 1% of its rows."""
    pooled: Counter[str] = Counter()
    for week in reference:
        pooled.update(dict(zip(week.labels, week.counts, strict=True)))
    rows = sum(week.rows for week in reference)
    return [label for label, count in pooled.most_common(_CATEGORY_BINS) if count >= 0.01 * rows]


def _psi(expected: Floats, actual: Floats) -> float:
    return psi(expected / expected.sum(), actual / actual.sum(), round(min(expected.sum(), actual.sum())))


def _odd_week(counts: list[Floats], limits: Drift) -> int | None:
    """The reference forms before drift can be judged, so a week that stands out from steady others is left out."""
    if len(counts) < 3:
        return None
    without = [_variation(counts[:week] + counts[week + 1 :]) for week in range(len(counts))]
    return int(np.argmin(without)) if min(without) < limits.psi / 4 else None


def _variation(counts: Sequence[Floats]) -> float:
    """The farthest that one of these weeks is from the others."""
    if len(counts) < 2:
        return 0.0
    total = np.sum(counts, axis=0)
    return max(_excess(total - week, week, int(np.count_nonzero(total))) for week in counts)


def _excess(others: Floats, week: Floats, bins: int) -> float:
    """How far one reference week is from the others, beyond what sampling explains."""
    return max(0.0, _psi(others, week) - psi_by_chance(bins, round(week.sum()), round(others.sum()), z=0))
