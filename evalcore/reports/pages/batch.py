"""One batch's page: its check, and its scorecard once it is mature."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from evalcore.reports.charts import batch_charts
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Chart
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import ABSENT, clipped, number
from evalcore.rules.checks.profiles import percentile
from evalcore.rules.records.checks import Check, ColumnDrift, ColumnProfile, Profile
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, Group, Scorecard
from evalcore.rules.schedule import DAY, last_day

_COLUMNS = 120
_SLICES = 120
_SAMPLE_FEATURES = 8
_REVISIONS = 20


@dataclass(frozen=True)
class Standing:
    """All that a batch's page shows beside its own records. The page is made again when this changes."""

    released: bool
    pruned: bool
    drilldown: str | None
    incidents: tuple[int, ...]  # opened in its week
    floor: float
    horizon_days: int
    masked: bool


@dataclass(frozen=True)
class Matured:
    card: Scorecard
    curves: Curves
    errors: tuple[ErrorSample, ...]
    revisions: tuple[Scorecard, ...]


@dataclass(frozen=True)
class ColumnRow:
    drift: ColumnDrift
    concern: Headline
    typical: str
    usually: str


@dataclass(frozen=True)
class Sample:
    customer: str
    score: float
    features: str


@dataclass(frozen=True)
class MaturedView:
    card: Scorecard
    bins: tuple[Group, ...]
    curves: tuple[Chart, ...]
    gain: Chart | None
    slice_chart: Chart | None
    slices: tuple[Group, ...]
    misses: tuple[Sample, ...]
    false_alarms: tuple[Sample, ...]
    revisions: tuple[Scorecard, ...]


@dataclass(frozen=True)
class BatchView:
    check: Check
    standing: Standing
    window_ends: date
    labels_due: date
    distribution: Chart | None
    columns: tuple[ColumnRow, ...]
    columns_left_out: int
    early: EarlyScore | None
    matured: MaturedView | None


def batch_view(
    check: Check, standing: Standing, profiles: Profiles, early: EarlyScore | None, matured: Matured | None
) -> BatchView:
    columns = by_concern(check, profiles)
    return BatchView(
        check=check,
        standing=standing,
        window_ends=last_day(check.batch_date, matured.card.days if matured else standing.horizon_days),
        labels_due=check.batch_date + DAY * standing.horizon_days,
        distribution=batch_charts.distribution(check, profiles),
        columns=tuple(columns[:_COLUMNS]),
        columns_left_out=len(columns[_COLUMNS:]),
        early=early,
        matured=_matured_view(check, standing, matured, [row.drift.column for row in columns]) if matured else None,
    )


def by_concern(check: Check, profiles: Profiles) -> list[ColumnRow]:
    """Faults first, then what asks for a review, then by how near each column is to its drift limit."""
    actions = {finding.column: finding.action for finding in reversed(check.findings)}  # each column's gravest
    own, previous = _by_name(profiles.own), _by_name(profiles.previous)
    usual = _by_name(profiles.reference[-1]) if profiles.reference else previous

    def row(drift: ColumnDrift) -> ColumnRow:
        if actions.get(drift.column) == "pause":
            concern = Headline("bad", "Fault")
        elif drift.verdict == "breach" or actions.get(drift.column) == "review":
            concern = Headline("warn", "Moved" if drift.verdict == "breach" else "Review")
        else:
            concern = Headline("good", "Steady") if drift.verdict == "ok" else Headline("plain", "Unknown")
        before = (previous if drift.calendar else usual).get(drift.column)
        return ColumnRow(drift, concern, _typical(own.get(drift.column)) or ABSENT, _typical(before))

    def rank(each: ColumnRow) -> tuple[int, float]:
        return {"bad": 0, "warn": 1}.get(each.concern.mood, 2), -(each.drift.psi or 0) / (each.drift.limit or 1)

    drifts = {each.column: each for each in check.drifts}
    absent = [ColumnDrift(name, "unknown", None) for name in actions if name and name not in drifts]
    return sorted(map(row, [*drifts.values(), *absent]), key=rank)


def _by_name(profile: Profile | None) -> dict[str, ColumnProfile]:
    return {column.name: column for column in (profile.score, *profile.features)} if profile else {}


def _typical(column: ColumnProfile | None) -> str:
    """The median, or the commonest label."""
    if column is None or not column.valid:
        return ""
    if column.labels:
        return f"{clipped(column.labels[0], 24)} ({column.counts[0] / column.rows:.0%})"
    return _value(percentile(column, 0.5))


def _value(value: float | str | None) -> str:
    if isinstance(value, str):
        return clipped(value, 24)
    return "blank" if value is None else number(float(f"{value:.4g}"), "whole" if 1e4 <= abs(value) < 1e12 else "exact")


def _matured_view(check: Check, standing: Standing, matured: Matured, columns: Sequence[str]) -> MaturedView:
    card, curves = matured.card, matured.curves

    def samples(kind: str) -> tuple[Sample, ...]:
        errors = (each.masked() if standing.masked else each for each in matured.errors if each.kind == kind)
        return tuple(Sample(clipped(each.customer_id), each.score, _features(each, columns)) for each in errors)

    drawn = (batch_charts.roc, batch_charts.precision_recall, batch_charts.reliability)
    return MaturedView(
        card=card,
        bins=curves.reliability,
        curves=tuple(filter(None, (chart(card, curves) for chart in drawn))),
        gain=batch_charts.gain_curve(check, card, curves),
        slice_chart=batch_charts.slices(card.slices),
        slices=card.slices[:_SLICES],
        misses=samples("miss"),
        false_alarms=samples("false_alarm"),
        revisions=matured.revisions[-_REVISIONS:],
    )


def _features(sample: ErrorSample, columns: Sequence[str]) -> str:
    """All of a few features. Of many, those of most concern."""
    shown = [name for name in columns if name in sample.features][:_SAMPLE_FEATURES]
    return " · ".join(
        f"{clipped(name, 32)} {_value(value)}" for name, value in sample.features.items() if name in shown
    )
