"""The page of `effect`."""

from evalcore.reports.charts.chart import Axis, Chart, boxes, dots, level, line, series, uprights, whiskers
from evalcore.reports.pages.analysis_view import AnalysisView
from evalcore.reports.text.effect import of_effect
from evalcore.reports.text.words import estimated, number
from evalcore.rules.records.effect import Effect
from evalcore.stats.estimate import Estimate


def effect_view(effect: Effect) -> AnalysisView[Effect]:
    """The verdict on contact, with the charts that there are data for."""
    charts = (_retention(effect) or _arms(effect), _horizons(effect), _groups(effect), effect_over_time(effect))
    return AnalysisView(effect, of_effect(effect), tuple(chart for chart in charts if chart))


def effect_over_time(effect: Effect) -> Chart | None:
    """The effect and its interval after each matured list. None while it is undefined."""
    if effect.difference.value is None:
        return None
    looks = [(look.batch_date.toordinal(), _in_points(look.difference)) for look in effect.looks]
    economics = effect.economics
    pays_from = 100 * economics.cost / economics.value if economics.cost < economics.value else None
    says = f"Holdout churn minus contact churn is {estimated(effect.difference, 'points')} points so far."
    marks = level(0, "muted", "No effect"), level(pays_from, "good", "Pays for one contact", "dotted")
    y = Axis("Points of churn prevented")
    return Chart(
        "The effect as evidence comes in", says, Axis(unit="day"), y, (*marks, *series(looks[-104:], "Effect"))
    )


def _retention(effect: Effect) -> Chart | None:
    points = effect.retention
    if len(points) < 2:
        return None
    last, horizons = points[-1], {horizon.days for horizon in effect.horizons}
    says = (
        f"After {last.days} days, {number(last.contact.value, 'percent')} of the contact arm remain, and "
        f"{number(last.holdout.value, 'percent')} of the holdout. Later days rest on fewer lists."
    )
    marks = (
        line([(point.days, point.contact.value) for point in points], "main", "Contact arm"),
        line([(point.days, point.holdout.value) for point in points], "second", "Holdout", "dashed"),
        whiskers([(point.days, point.contact) for point in points if point.days in horizons], "main", "95% interval"),
        whiskers([(point.days, point.holdout) for point in points if point.days in horizons], "second"),
    )
    x = Axis("Days since the first list", "whole", include=(0,))
    return Chart("Retention in the two arms", says, x, Axis("Not churned", "percent", include=(1,)), marks)


def _horizons(effect: Effect) -> Chart | None:
    known = [horizon for horizon in effect.horizons if horizon.difference.value is not None]
    if len(known) < 2:
        return None
    says = f"At {known[-1].days} days the difference is {estimated(known[-1].difference, 'points')} points."
    rows = Axis(rows=tuple(f"{horizon.days} days" for horizon in known))
    return _forest("The effect by horizon", says, rows, dict(enumerate(horizon.difference for horizon in known)))


def _groups(effect: Effect) -> Chart | None:
    labels: list[str] = []
    headings, differences, column = [], {}, None
    for group in effect.groups:
        if group.difference.value is None:
            continue
        if group.column != column:
            column = group.column
            headings.append(len(labels))
            labels.append(column)
        differences[len(labels)] = group.difference
        labels.append(group.label)
    if len(differences) < 2:
        return None
    says = f"Within {effect.days} days. All the intervals hold at once."
    return _forest("The effect by group", says, Axis(rows=tuple(labels), headings=tuple(headings)), differences)


def _forest(title: str, says: str, rows: Axis, differences: dict[int, Estimate]) -> Chart:
    """Differences in churn with their intervals, each on its row."""
    points = {row: _in_points(difference) for row, difference in differences.items()}
    marks = (
        uprights([0], "muted", "No effect", "dashed"),
        whiskers(points.items(), label="95% interval", across=True),
        dots((estimate.value, row) for row, estimate in points.items()),
    )
    return Chart(title, says, Axis("Points of churn prevented"), rows, marks)


def _in_points(difference: Estimate) -> Estimate:
    return difference.through(lambda share: 100 * share)


def _arms(effect: Effect) -> Chart | None:
    arms = (effect.contact_churn, effect.holdout_churn)
    if any(arm.value is None for arm in arms):
        return None
    contact, holdout = arms
    says = f"{contact.value:.1%} of the contact arm churned, and {holdout.value:.1%} of the holdout."
    bars = boxes((0, row - 0.35, arm.value or 0, row + 0.35) for row, arm in enumerate(arms))
    marks = bars, whiskers(enumerate(arms), "ink", label="95% interval", across=True)
    return Chart("Churn in the two arms", says, Axis("Churn", "percent"), Axis(rows=("Contact", "Holdout")), marks)
