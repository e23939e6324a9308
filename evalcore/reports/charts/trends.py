"""Charts of the programme from batch to batch, with incidents and model changes marked."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from math import inf

from evalcore.config.schema import Acceptance
from evalcore.reports.charts.chart import MOST_DOTS, Axis, Chart, Flag, Mark, boxes, dots, level, line, series, uprights
from evalcore.reports.text.sentences import say
from evalcore.reports.text.words import clipped, estimated, number
from evalcore.rules.records.checks import Check, ColumnDrift
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import Schedule
from evalcore.rules.scorecards.pools import standards
from evalcore.stats.estimate import Estimate

_FROM_ZERO = Axis(include=(0,))
_COUNT = Axis(unit="whole", include=(0,))
_SHARE = Axis(unit="percent", include=(0, 0.05))


@dataclass(frozen=True)
class Weeks:
    """Some batches in date order, and what happened around them."""

    checks: tuple[Check, ...]
    cards: tuple[Scorecard, ...]
    incidents: tuple[date, ...]  # the days on which they opened
    schedule: Schedule

    def chart(self, title: str, says: str, y: Axis, *marks: Mark) -> Chart:
        """A chart of `marks` over these dates, with the model changes and the incidents added."""
        days = [check.batch_date.toordinal() for check in self.checks]
        opened = [day.toordinal() for day in self.incidents]
        changes = [new for old, new in pairwise(self.checks) if new.version != old.version]
        starts = [check.batch_date.toordinal() for check in changes]
        room = (days[-1] - days[0]) / 6  # a change too close to the next keeps its line and loses its name
        flags = [
            Flag(start, check.version, "second")
            for check, (start, end) in zip(changes, pairwise([*starts, inf]), strict=True)
            if end - start >= room
        ]
        events = uprights(starts, "second", "Model change", "dashed"), uprights(opened, "bad", "Incident")
        x = Axis(unit="day", limits=(days[0], max([days[-1], *opened])))
        return Chart(title, says, x=x, y=y, marks=(*marks, *events), flags=tuple(flags))

    def span(self, batch_date: date) -> tuple[float, float]:
        """The stretch of the date axis that belongs to a batch: halfway to each of its neighbours."""
        before, after = self.schedule.after(batch_date, -1), self.schedule.after(batch_date)
        day = batch_date.toordinal()
        return (before.toordinal() + day) / 2, (day + after.toordinal()) / 2

    def points(self, value_of: Callable[[Check], float | None]) -> list[tuple[float, float | None]]:
        """One value of each check, by date."""
        return [(check.batch_date.toordinal(), value_of(check)) for check in self.checks]

    def values(self, value_of: Callable[[Check], float | None], label: str) -> tuple[Mark, Mark]:
        """One value of each check, as a line, with dots where they have room."""
        points = self.points(value_of)
        return line(points, label=label), dots(points if len(points) <= MOST_DOTS else ())

    def measured(self, estimate_of: Callable[[Scorecard], Estimate], label: str) -> tuple[Mark, ...]:
        """One figure of each scorecard. Broken batches and doubted labels judge no model, and stand off the line."""
        broken = {check.id for check in self.checks if not check.clean}
        trusted, apart = [], []
        for card in self.cards:
            day, estimate = card.batch_date.toordinal(), estimate_of(card)
            if card.doubt or card.check_id in broken:
                apart.append((day, estimate.value))
                trusted.append((day, Estimate()))  # the line breaks here
            else:
                trusted.append((day, estimate))
        return *series(trusted, label), dots(apart, "muted", "Broken batch, or labels in doubt", "crosses")


def weeks_of(history: History, schedule: Schedule, *, most: int) -> Weeks:
    """The last `most` batches, with their scorecards and the incidents since the first of them."""
    checks = list(history.batches.values())[-most:]
    first = checks[0].batch_date if checks else date.max
    incidents = [incident for incident in history.entries(Incident) if incident.batch_date >= first]
    return Weeks(
        checks=tuple(checks),
        cards=tuple(history.scorecards[check.id] for check in checks if check.id in history.scorecards),
        incidents=tuple(schedule.day_of(incident.at) for incident in incidents),
        schedule=schedule,
    )


def list_size(weeks: Weeks) -> Chart:
    """Each list's size against the cap that it was checked under."""
    last = weeks.checks[-1]
    caps = []
    for cap, under_it in groupby(weeks.checks, lambda check: check.cap):
        days = [check.batch_date for check in under_it]
        caps += [(weeks.span(days[0])[0], cap), (weeks.span(days[-1])[1], cap)]
    says = f"The list of {last.batch_date} holds {last.list_size:,}, against a cap of {last.cap:,}."
    marks = weeks.values(lambda check: check.list_size, "Listed")
    return weeks.chart("List size", says, _COUNT, line(caps, "ink", "Cap", "dashed"), *marks)


def rows(weeks: Weeks) -> Chart:
    """How many customers each batch has."""
    last = weeks.checks[-1]
    says = f"The batch of {last.batch_date} has {last.rows:,} rows."
    return weeks.chart("Rows in the batch", says, _COUNT, *weeks.values(lambda check: check.rows, "Rows"))


def carried_over(weeks: Weeks) -> Chart | None:
    """The share of each batch's ids that the batch before it had too. None if the last was compared with none."""
    last = weeks.checks[-1]
    if last.overlap is None:
        return None
    says = f"On {last.batch_date}, {last.overlap:.0%} of the ids carry over from the batch before."
    marks = weeks.values(lambda check: check.overlap, "Ids seen before")
    return weeks.chart("Ids that carry over", says, Axis(unit="percent", limits=(0, 1)), *marks)


def blanks_in(weeks: Weeks, column: str) -> Chart:
    """The share of one column that is blank, against its usual share."""

    def drift_in(check: Check) -> ColumnDrift:
        drifts = {drift.column: drift for drift in check.drifts}
        return drifts.get(column, ColumnDrift(column, "unknown", None))

    last = weeks.checks[-1]
    says = f"On {last.batch_date} it is blank in {number(drift_in(last).blank_share, 'percent')} of rows."
    usual = level(drift_in(last).usual_blank_share, "ink", "Usual")
    marks = weeks.values(lambda check: drift_in(check).blank_share, "Blank")
    return weeks.chart(f"Blanks in {clipped(column)}", says, _SHARE, usual, *marks)


def missingness(weeks: Weeks) -> Chart:
    """The blankest column of each batch. It could hide another column's rise, so the largest rise has its own line."""

    def blankest(check: Check) -> ColumnDrift:
        return max(check.drifts, key=lambda drift: drift.blank_share or 0)

    def largest_rise(check: Check) -> float | None:
        rises = [
            max(0, (drift.blank_share or 0) - drift.usual_blank_share)
            for drift in check.drifts
            if drift.usual_blank_share is not None
        ]
        return max(rises, default=None)

    last = blankest(weeks.checks[-1])
    says = "The latest batch has no blank."
    if last.blank_share:
        says = f"The blankest column is now {clipped(last.column)}, at {number(last.blank_share, 'percent')}."
    marks = weeks.values(lambda check: blankest(check).blank_share, "Blankest column")
    rises = line(weeks.points(largest_rise), "third", "Largest rise over usual", "dashed")
    return weeks.chart("Missing values", says, _SHARE, *marks, rises)


def score_drift(weeks: Weeks) -> Chart:
    """The PSI of each batch's scores against its limit."""
    last = weeks.checks[-1].score_drift
    if last.psi is None:
        says = f"The latest batch was not compared: {say(last.reason or 'no reason is recorded')}."
    else:
        says = f"How far scores are from the reference: lately PSI {last.psi:.2f}, against a limit of {last.limit:.2f}."
    limits = line(weeks.points(lambda check: check.score_drift.limit), "ink", "Limit", "dashed")
    marks = weeks.values(lambda check: check.score_drift.psi, "PSI")
    return weeks.chart("Score drift", says, Axis(include=(0, 0.1)), limits, *marks)


def continuity(weeks: Weeks) -> Chart:
    """How the same customers' scores correlate from one batch to the next."""
    last = weeks.checks[-1]
    says = (
        f"The same customers' rank correlation with the last clean batch is {estimated(last.rank_correlation)}. "
        "Near 0 is a bad join, under 0 reversed scores, and 1 a copy."
    )
    marks = weeks.values(lambda check: check.rank_correlation.value, "Rank correlation")
    return weeks.chart("Scores against the batch before", says, Axis(include=(0, 1)), *marks)


def precision(weeks: Weeks, floor: float) -> Chart:
    """Each matured list's precision against the floor."""
    last = weeks.cards[-1]
    says = f"Each list alone, up to that of {_named(last)}, against a floor of {floor:.2f}. One list decides nothing."
    marks = weeks.measured(lambda card: card.metrics.precision, f"{last.days}-day precision")
    return weeks.chart("Precision", says, _FROM_ZERO, level(floor, "ink", "Floor"), *marks)


def roc_auc(weeks: Weeks, history: History, acceptance: Acceptance) -> Chart:
    """Each matured batch's ROC-AUC against the band of its model version."""
    versions = {check.version for check in weeks.checks}
    bands = {version: standards(history, version, acceptance).roc_auc_band for version in versions}
    spans: list[tuple[float, float, float, float]] = []
    for check in weeks.checks:
        band = bands[check.version]
        if band:
            (low, high), (start, end) = band, weeks.span(check.batch_date)
            if spans and spans[-1][1:] == (low, start, high):  # the same band goes on, so its box grows
                start = spans.pop()[0]
            spans.append((start, low, end, high))
    last = weeks.cards[-1]
    band = bands[history.batches[last.batch_date].version]
    against = f"against a band of {band[0]:.2f} to {band[1]:.2f}" if band else "with no reference band yet"
    says = f"{estimated(last.metrics.roc_auc).capitalize()} for {_named(last)}, {against}."
    marks = weeks.measured(lambda card: card.metrics.roc_auc, f"{last.days}-day ROC-AUC")
    return weeks.chart("Ranking (ROC-AUC)", says, Axis(), boxes(spans, "good", "Reference band"), *marks)


def calibration(weeks: Weeks, factor: float) -> Chart:
    """Each matured batch's observed over expected churn, which may be off by `factor` either way."""
    last = weeks.cards[-1]
    ratio = estimated(last.metrics.observed_expected)
    says = f"Observed over expected churn is {ratio} for {_named(last)}; 1 is ideal."
    allowed = boxes([(-inf, 1 / factor, inf, factor)], "good", "Allowed")
    marks = weeks.measured(lambda card: card.metrics.observed_expected, "Observed / expected")
    return weeks.chart("Calibration", says, Axis(), allowed, *marks)


def _named(card: Scorecard) -> str:
    if card.doubt:
        return f"{card.batch_date} (labels in doubt)"
    if card.basis == "after_contact":
        return f"{card.batch_date} (after contact)"
    return str(card.batch_date)
