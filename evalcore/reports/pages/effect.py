"""The page of `effect`."""

from evalcore.reports.charts.chart import Axis, Chart, boxes, level, series, whiskers
from evalcore.reports.pages.analysis_view import AnalysisView
from evalcore.reports.text.effect import of_effect
from evalcore.reports.text.words import estimated
from evalcore.rules.records.effect import Effect


def effect_view(effect: Effect) -> AnalysisView[Effect]:
    """The verdict on contact, with the charts that there are data for."""
    charts = (_arms(effect), effect_over_time(effect))
    return AnalysisView(effect, of_effect(effect), tuple(chart for chart in charts if chart))


def effect_over_time(effect: Effect) -> Chart | None:
    """The effect and its interval after each matured list. None while it is undefined."""
    if effect.difference.value is None:
        return None
    looks = [(look.batch_date.toordinal(), look.difference.through(lambda share: 100 * share)) for look in effect.looks]
    economics = effect.economics
    pays_from = 100 * economics.cost / economics.value if economics.cost < economics.value else None
    says = f"Holdout churn minus contact churn is {estimated(effect.difference, 'points')} points so far."
    marks = level(0, "muted", "No effect"), level(pays_from, "good", "Pays from here", "dotted")
    y = Axis("Points of churn prevented")
    return Chart(
        "The effect as evidence comes in", says, Axis(unit="day"), y, (*marks, *series(looks[-104:], "Effect"))
    )


def _arms(effect: Effect) -> Chart | None:
    arms = (effect.contact_churn, effect.holdout_churn)
    if any(arm.value is None for arm in arms):
        return None
    contact, holdout = arms
    says = f"{contact.value:.1%} of the contact arm churned, and {holdout.value:.1%} of the holdout."
    bars = boxes((0, row - 0.35, arm.value or 0, row + 0.35) for row, arm in enumerate(arms))
    marks = bars, whiskers(enumerate(arms), "ink", label="95% interval", across=True)
    return Chart("Churn in the two arms", says, Axis("Churn", "percent"), Axis(rows=("Contact", "Holdout")), marks)
