"""Charts of the programme from Sunday to Sunday, with incidents and model changes marked."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import inf

from evalcore.config.schema import Config
from evalcore.reports.charts.chart import Axis, Chart, Flag, Mark, boxes, dots, level, line, series, steps, uprights
from evalcore.reports.text.words import clipped, estimated, number
from evalcore.rules.records.checks import Check, ColumnDrift
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.records.scorecards import Scorecard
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

    def chart(self, title: str, says: str, y: Axis, *marks: Mark) -> Chart:
        changes = [new for old, new in pairwise(self.checks) if new.version != old.version]
        days = [check.batch_date.toordinal() for check in self.checks]
        room = (days[-1] - days[0]) / 6  # a change too close to the next keeps its line and loses its name
        starts = [check.batch_date.toordinal() for check in changes]
        flags = (
            Flag(start, clipped(check.version, 9), "second")
            for check, (start, end) in zip(changes, pairwise([*starts, inf]), strict=True)
            if end - start >= room
        )
        events = (
            uprights(starts, "second", "Model change", "dashed"),
            uprights((day.toordinal() for day in self.incidents), "bad", "Incident"),
        )
        x = Axis(unit="day", limits=(days[0], max(days[-1], *(day.toordinal() for day in self.incidents), 0)))
        return Chart(title, says, x, y, (*marks, *events), tuple(flags))

    def values(self, of: Callable[[Check], float | None], label: str) -> tuple[Mark, Mark]:
        points = [(check.batch_date.toordinal(), of(check)) for check in self.checks]
        return line(points, label=label), dots(points)

    def measured(self, of: Callable[[Scorecard], Estimate], label: str) -> tuple[Mark, ...]:
        """Broken batches and doubted labels judge no model, so they stand apart from the line."""
        broken = {check.id for check in self.checks if not check.clean}
        trusted = [card for card in self.cards if not card.doubt and card.check_id not in broken]
        others = [card for card in self.cards if card.doubt or card.check_id in broken]
        apart = [(card.batch_date.toordinal(), of(card).value) for card in others]
        return (
            *series([(card.batch_date.toordinal(), of(card)) for card in trusted], label),
            dots(apart, "muted", "Broken batch, or labels in doubt", "crosses"),
        )


def weeks_of(history: History, config: Config, *, most: int) -> Weeks:
    checks = list(history.batches.values())[-most:]
    opened = [each for each in history.entries(Incident) if checks and checks[0].batch_date <= each.batch_date]
    return Weeks(
        tuple(checks),
        tuple(history.scorecards[check.id] for check in checks if check.id in history.scorecards),
        tuple(config.schedule.day_of(each.at) for each in opened),
    )


def list_size(weeks: Weeks) -> Chart:
    last = weeks.checks[-1]
    caps = [(check.batch_date.toordinal() + shift, check.cap) for check in weeks.checks for shift in (-3, 3)]
    says = f"The list of {last.batch_date} holds {last.list_size:,}, against a cap of {last.cap:,}."
    marks = weeks.values(lambda check: check.list_size, "Listed")
    return weeks.chart("List size", says, _COUNT, steps(caps, "ink", "Cap", "dashed"), *marks)


def rows(weeks: Weeks) -> Chart:
    last = weeks.checks[-1]
    says = f"The batch of {last.batch_date} has {last.rows:,} rows."
    return weeks.chart("Rows in the batch", says, _COUNT, *weeks.values(lambda check: check.rows, "Rows"))


def blanks_in(weeks: Weeks, column: str) -> Chart:
    def share(check: Check) -> float | None:
        return next((each.blank_share for each in check.drifts if each.column == column), None)

    last = weeks.checks[-1]
    usual = next((each.usual_blank_share for each in last.drifts if each.column == column), None)
    says = f"On {last.batch_date} it is blank in {number(share(last), 'percent')} of rows."
    marks = level(usual, "ink", "Usual"), *weeks.values(share, "Blank")
    return weeks.chart(f"Blanks in {clipped(column)}", says, _SHARE, *marks)


def missingness(weeks: Weeks) -> Chart:
    """A column that is always part blank would hide another's rise, so that has its own line."""

    def blankest(check: Check) -> ColumnDrift:
        return max(check.drifts, key=lambda each: each.blank_share or 0)

    def rise(check: Check) -> float | None:
        known = [each for each in check.drifts if each.usual_blank_share is not None]
        return max((max(0, (each.blank_share or 0) - (each.usual_blank_share or 0)) for each in known), default=None)

    last = blankest(weeks.checks[-1])
    says = f"The blankest column is now {clipped(last.column)}, at {number(last.blank_share, 'percent')}."
    rises = line(
        ((c.batch_date.toordinal(), rise(c)) for c in weeks.checks), "third", "Largest rise over usual", "dashed"
    )
    marks = (*weeks.values(lambda check: blankest(check).blank_share, "Blankest column"), rises)
    return weeks.chart("Missing values", says if last.blank_share else "The latest batch has no blank.", _SHARE, *marks)


def score_drift(weeks: Weeks) -> Chart:
    last = weeks.checks[-1].score_drift
    says = (
        f"The latest batch was not compared: {last.reason}."
        if last.psi is None
        else f"How far scores are from the reference: lately PSI {last.psi:.2f}, against a limit of {last.limit:.2f}."
    )
    limits = line(((c.batch_date.toordinal(), c.score_drift.limit) for c in weeks.checks), "ink", "Limit", "dashed")
    marks = weeks.values(lambda check: check.score_drift.psi, "PSI")
    return weeks.chart("Score drift", says, Axis(include=(0, 0.1)), limits, *marks)


def continuity(weeks: Weeks) -> Chart:
    last = weeks.checks[-1]
    says = (
        f"The same customers' rank correlation with the last clean week is {estimated(last.rank_correlation)}. "
        "Near 0 is a bad join, under 0 reversed scores, and 1 a copy."
    )
    marks = weeks.values(lambda check: check.rank_correlation.value, "Rank correlation")
    return weeks.chart("Scores against the week before", says, Axis(include=(0, 1)), *marks)


def precision(weeks: Weeks, floor: float) -> Chart:
    last = weeks.cards[-1]
    says = f"{estimated(last.metrics.precision).capitalize()} for {_named(last)}, against a floor of {floor:.2f}."
    marks = weeks.measured(lambda card: card.metrics.precision, f"{last.days}-day precision")
    return weeks.chart("Precision", says, _FROM_ZERO, level(floor, "ink", "Floor"), *marks)


def roc_auc(weeks: Weeks, history: History, config: Config) -> Chart:
    bands = {
        name: standards(history, name, config.acceptance).roc_auc_band for name in {c.version for c in weeks.checks}
    }
    spans: list[tuple[float, float, float, float]] = []
    for check in weeks.checks:
        if band := bands[check.version]:
            day = check.batch_date.toordinal()
            joins = spans and spans[-1][1:] == (band[0], day - 3.5, band[1])
            spans.append((spans.pop()[0] if joins else day - 3.5, band[0], day + 3.5, band[1]))
    last = weeks.cards[-1]
    band = bands[history.batches[last.batch_date].version]
    against = f"against a band of {band[0]:.2f} to {band[1]:.2f}" if band else "with no reference band yet"
    says = f"{estimated(last.metrics.roc_auc).capitalize()} for {_named(last)}, {against}."
    marks = weeks.measured(lambda card: card.metrics.roc_auc, f"{last.days}-day ROC-AUC")
    return weeks.chart("Ranking (ROC-AUC)", says, Axis(), boxes(spans, "good", "Reference band"), *marks)


def calibration(weeks: Weeks, factor: float) -> Chart:
    last = weeks.cards[-1]
    says = (
        f"Observed over expected churn is {estimated(last.metrics.observed_expected)} for {_named(last)}; 1 is ideal."
    )
    allowed = boxes([(-inf, 1 / factor, inf, factor)], "good", "Allowed")
    marks = weeks.measured(lambda card: card.metrics.observed_expected, "Observed / expected")
    return weeks.chart("Calibration", says, Axis(), allowed, *marks)


def _named(card: Scorecard) -> str:
    aside = " (labels in doubt)" if card.doubt else " (after contact)" if card.basis == "after_contact" else ""
    return f"{card.batch_date}{aside}"
