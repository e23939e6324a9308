"""One batch's page: its check, and its scorecard once it is mature."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from evalcore.reports.charts import batch_charts
from evalcore.reports.charts.batch_charts import Profiles
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages.drift import column_in, columns_before, movement_of, typical
from evalcore.reports.text.verdicts import STATES, Headline
from evalcore.reports.text.words import ABSENT, clipped, rounded
from evalcore.rules.records.checks import Action, Check, ColumnDrift
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, Group, Scorecard
from evalcore.rules.schedule import DAY, last_day

_COLUMNS = 120
_SLICES = 120
_SAMPLE_FEATURES = 8
_REVISIONS = 20


@dataclass(frozen=True)
class Standing:
    """What a batch's page shows beside the batch's own records."""

    released: bool
    pruned: bool
    incidents: tuple[int, ...]  # opened in its period
    floor: float
    horizon_days: int
    masked: bool


@dataclass(frozen=True)
class Matured:
    """The records of a batch whose labels have come."""

    card: Scorecard
    curves: Curves
    errors: tuple[ErrorSample, ...]
    revisions: tuple[Scorecard, ...]


@dataclass(frozen=True)
class ColumnRow:
    """One column in the table of columns, with its typical value now and before."""

    drift: ColumnDrift
    concern: Headline
    typical: str
    usually: str
    how: str = ""  # it moved, if it did
    season: float = 0  # the part of its limit that allows for the season


@dataclass(frozen=True)
class LaterCheck:
    """The newest check of a date whose list had already been released."""

    check: Check
    columns: tuple[ColumnRow, ...]


@dataclass(frozen=True)
class Sample:
    """One customer whom the model got wrong."""

    customer: str
    score: float
    features: str


@dataclass(frozen=True)
class MaturedView:
    """The part of a batch's page that needs its labels."""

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
    """All that a batch's page shows."""

    check: Check
    standing: Standing
    window_ends: date
    labels_due: date
    distribution: Chart | None
    columns: tuple[ColumnRow, ...]
    columns_left_out: int
    early: EarlyScore | None
    matured: MaturedView | None
    later: LaterCheck | None


def batch_view(
    check: Check,
    standing: Standing,
    profiles: Profiles,
    *,
    early: EarlyScore | None,
    matured: Matured | None,
    later: LaterCheck | None,
) -> BatchView:
    """The page of a batch's check of record."""
    columns = by_concern(check, profiles)
    matured_view = None
    if matured:
        matured_view = _matured_view(check, matured, [row.drift.column for row in columns], masked=standing.masked)
    return BatchView(
        check=check,
        standing=standing,
        window_ends=last_day(check.batch_date, matured.card.days if matured else standing.horizon_days),
        labels_due=check.batch_date + DAY * standing.horizon_days,
        distribution=batch_charts.distribution(check, profiles),
        columns=tuple(columns[:_COLUMNS]),
        columns_left_out=len(columns[_COLUMNS:]),
        early=early,
        matured=matured_view,
        later=later,
    )


def later_check(check: Check, profiles: Profiles) -> LaterCheck:
    """What a batch's page shows of a later check."""
    return LaterCheck(check, tuple(by_concern(check, profiles)[:_COLUMNS]))


def by_concern(check: Check, profiles: Profiles) -> list[ColumnRow]:
    """Faults first, then what asks for a review, then by how near each column is to its drift limit."""
    actions = {finding.column: finding.action for finding in reversed(check.findings)}  # each column's gravest
    drifts = {drift.column: drift for drift in check.drifts}
    absent = [ColumnDrift(name, "unknown", None) for name in actions if name and name not in drifts]
    rows = []
    for drift in [*drifts.values(), *absent]:
        own, action = column_in(profiles.own, drift.column), actions.get(drift.column)
        now = typical([own] if own else []) or ABSENT
        usually, how, season = typical(list(columns_before(drift, check, profiles).values())), "", 0.0
        if action != "pause" and (drift.psi or 0) > profiles.limits.psi:  # under that, none has moved or needs a season
            movement = movement_of(drift, check, profiles)
            usually, season = movement.usually, movement.season
            how = movement.how if drift.verdict == "breach" or season else ""
        rows.append(ColumnRow(drift, _concern(drift, action), typical=now, usually=usually, how=how, season=season))
    return sorted(rows, key=_rank)


def _concern(drift: ColumnDrift, action: Action | None) -> Headline:
    if action == "pause":
        return STATES["failing"]
    if drift.verdict == "breach" or action == "review":
        return STATES["needs a look"]
    return STATES["fine" if drift.verdict == "ok" else "unknown"]


def _rank(row: ColumnRow) -> tuple[int, float]:
    gravity = {"bad": 0, "warn": 1}.get(row.concern.mood, 2)
    share_of_limit = (row.drift.psi or 0) / (row.drift.limit or 1)
    return gravity, -share_of_limit


def _value(value: float | str | None) -> str:
    if isinstance(value, str):
        return clipped(value, 24)
    if value is None:
        return "blank"
    return rounded(value)


def _matured_view(check: Check, matured: Matured, columns: Sequence[str], *, masked: bool) -> MaturedView:
    card, curves = matured.card, matured.curves
    errors = [error.masked() if masked else error for error in matured.errors]

    def samples(kind: str) -> tuple[Sample, ...]:
        of_kind = [error for error in errors if error.kind == kind]
        return tuple(Sample(clipped(error.customer_id), error.score, _features(error, columns)) for error in of_kind)

    charts = (
        batch_charts.roc(card, curves),
        batch_charts.precision_recall(card, curves),
        batch_charts.reliability(card, curves),
    )
    return MaturedView(
        card=card,
        bins=curves.reliability,
        curves=tuple(chart for chart in charts if chart),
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
