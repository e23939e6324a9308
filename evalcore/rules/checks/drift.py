"""Whether a column has moved by an amount that matters."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evalcore.config.schema import Drift
from evalcore.rules.checks.profiles import category_counts, decile_edges, number_counts
from evalcore.rules.checks.quality import usual_blank_share
from evalcore.rules.records.checks import ColumnDrift, ColumnProfile, Finding
from evalcore.stats.arrays import Floats
from evalcore.stats.drift import psi, psi_by_chance

_CATEGORY_BINS = 20
_OWN_VARIATION = 2  # a batch may be this many times as far from the reference as its own weeks are from each other
_MOST_VARIATION = 0.3  # so that an unsteady reference still catches a shift of one standard deviation
_NAMES_SHOWN = 5


def column_drift(column: ColumnProfile, reference: Sequence[ColumnProfile], policy: Drift) -> ColumnDrift:
    """PSI on the reference's bins, against a limit that allows for sample size and the reference's own variation."""
    usual = usual_blank_share(reference)
    unknown = ColumnDrift(column.name, "unknown", column.blank_share, usual)
    # A week in which the column was down says nothing about how it usually varies.
    weeks = [week for week in reference if week.valid and week.blank / week.rows < (usual or 0) + 0.25]
    weeks = [week for week in weeks if not column.valid or bool(week.labels) == bool(column.labels)]
    if not weeks:
        return replace(unknown, reason="there is no reference yet")
    reference_rows = sum(week.rows for week in weeks)
    if min(column.rows, reference_rows) < policy.min_rows:
        return replace(unknown, reason="too few rows to tell")
    *counts, actual = _binned([*weeks, column], weeks)
    variation = _variation(counts)
    odd = _odd_week(counts, policy) if variation > policy.psi else None
    if odd is not None:
        return column_drift(column, weeks[:odd] + weeks[odd + 1 :], policy)
    total = np.sum(counts, axis=0)
    bins = int(np.count_nonzero(total))
    limit = policy.psi + psi_by_chance(bins, column.rows, reference_rows)
    limit += min(_OWN_VARIATION * variation, _MOST_VARIATION)
    value = _psi(total, actual)
    return replace(unknown, verdict="breach" if value > limit else "ok", psi=value, limit=limit)


def calendar_drift(column: ColumnProfile, last_week: ColumnProfile, step: float, policy: Drift) -> ColumnDrift:
    """Drift against last week, once last week has been moved on by `step`."""
    moved = replace(last_week, knots=tuple(knot + step for knot in last_week.knots))
    return replace(column_drift(column, [moved], policy), calendar=True)


def drift_findings(score: ColumnDrift, features: Sequence[ColumnDrift]) -> Iterator[Finding]:
    for each in (score, *features):
        if each.verdict == "breach":
            against = "last week" if each.calendar else "the reference"
            message = f"{each.column} has moved from {against}: PSI {each.psi:.2f}, over its limit of {each.limit:.2f}."
            yield Finding("score_drift" if each is score else "feature_drift", "review", message, each.column)
    if score.reason:
        yield Finding("not_compared", "note", f"The batch was not compared with a reference: {score.reason}.")


def new_categories(column: ColumnProfile, usual: Sequence[ColumnProfile], policy: Drift) -> Iterator[Finding]:
    usual = [week for week in usual if week.labels]
    if not usual:
        return
    known = {label for week in usual for label in week.labels}
    # Where a profile dropped its rarest labels, only a label far commoner than those can be called new.
    unseen_up_to = max((5 * week.counts[-1] / week.rows for week in usual if sum(week.counts) < week.valid), default=0)
    pairs = zip(column.labels, column.counts, strict=True)
    new = {label: count for label, count in pairs if label not in known and count / column.rows > unseen_up_to}
    if new:
        rows = sum(new.values())
        names = ", ".join(repr(label[:40]) for label in list(new)[:_NAMES_SHOWN])
        more = f" and {len(new) - _NAMES_SHOWN:,} more" if len(new) > _NAMES_SHOWN else ""
        at_least = "at least " if sum(column.counts) < column.valid else ""
        message = f"{column.name} has new values in {at_least}{rows:,} of {column.rows:,} rows: {names}{more}."
        matters = rows > policy.new_category_share * column.rows and column.rows >= policy.min_rows
        yield Finding("new_category", "review" if matters else "note", message, column.name)


def _binned(columns: Sequence[ColumnProfile], reference: Sequence[ColumnProfile]) -> list[Floats]:
    if not reference[0].labels:
        edges = decile_edges(reference)
        return [number_counts(column, edges) for column in columns]
    pooled: Counter[str] = Counter()
    for week in reference:
        pooled.update(dict(zip(week.labels, week.counts, strict=True)))
    rows = sum(week.rows for week in reference)
    labels = [label for label, count in pooled.most_common(_CATEGORY_BINS) if count >= 0.01 * rows]
    return [category_counts(column, labels) for column in columns]


def _psi(expected: Floats, actual: Floats) -> float:
    return psi(expected / expected.sum(), actual / actual.sum(), round(min(expected.sum(), actual.sum())))


def _odd_week(counts: list[Floats], policy: Drift) -> int | None:
    """The reference forms before drift can be judged, so a week that stands out from steady others is left out."""
    if len(counts) < 3:
        return None
    without = [_variation(counts[:week] + counts[week + 1 :]) for week in range(len(counts))]
    return int(np.argmin(without)) if min(without) < policy.psi / 4 else None


def _variation(counts: Sequence[Floats]) -> float:
    """The farthest that one of these weeks is from the others."""
    if len(counts) < 2:
        return 0.0
    total = np.sum(counts, axis=0)
    return max(_excess(total - week, week, int(np.count_nonzero(total))) for week in counts)


def _excess(others: Floats, week: Floats, bins: int) -> float:
    """How far one reference week is from the others, beyond what sampling explains."""
    return max(0.0, _psi(others, week) - psi_by_chance(bins, round(week.sum()), round(others.sum()), z=0))
