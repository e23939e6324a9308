"""The pages of `threshold`, `effect` and `replay`."""

from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from evalcore.reports.charts.chart import Axis, Chart, Mark, Tone, boxes, dots, level, series, steps, uprights, whiskers
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.verdicts import Headline, of_effect
from evalcore.reports.text.words import estimated, listed
from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice
from evalcore.rules.records.scorecards import Basis
from evalcore.stats.estimate import Estimate

R = TypeVar("R", ThresholdAdvice, Effect, Replay)


@dataclass(frozen=True)
class AnalysisView(Generic[R]):
    """What an analysis's page shows."""

    result: R
    headline: Headline
    charts: tuple[Chart, ...]
    bases: tuple[Basis, ...] = ()  # of the stored scorecards that it rests on


def threshold_view(advice: ThresholdAdvice) -> AnalysisView[ThresholdAdvice]:
    """The recommendation, the gain by list size, and each batch's gain."""
    if advice.recommended is None:
        headline = Headline("bad", "Contact nobody")
    else:
        headline = Headline("plain", f"Recommended threshold: {advice.recommended:.4g}")
    weeks = [(week.batch_date.toordinal(), week.gain) for week in advice.weeks]
    gaining = sum((week.gain.value or 0) > 0 for week in advice.weeks)
    says = f"The expected gain is over zero in {gaining} of {counted(len(weeks), 'week')}."
    marks = level(0, "muted", "Contact nobody"), *series(weeks, "Expected gain")
    by_batch = Chart("Each week at that threshold", says, Axis(unit="day"), Axis("Gain"), marks)
    return AnalysisView(advice, headline, (_gain_by_size(advice), by_batch))


def _gain_by_size(advice: ThresholdAdvice) -> Chart:
    best, current = advice.best, advice.current
    known = sorted((point for point in advice.curve if point.gain.value is not None), key=lambda point: point.size)
    over = min((point.size for point in known if not point.fits), default=advice.cap)
    reach = 1.05 * max(2 * advice.cap, over, min(current.size, 5 * advice.cap))
    points = [(0.0, 0.0), *((point.size, point.gain.value or 0) for point in known if point.size <= reach)]
    marks = (
        boxes([(over, -inf, inf, inf)], "warn", f"Some week is over the cap of {advice.cap:,}"),
        level(0, "muted", "Contact nobody"),
        steps(points, label="Expected gain"),
        dots([(current.size, current.gain.value)] if current.size <= reach else [], "second", "Current"),
        dots([(best.size, best.gain.value)], "ink", "Recommended", "crosses"),
    )
    says = f"The best that fits lists {best.size:,.0f} a week, for a gain of {estimated(best.gain, 'whole')}."
    x = Axis("Customers at or above the threshold, a week", "whole", include=(0, over))
    return Chart("Expected gain by list size", says, x, Axis("Gain a week"), marks)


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


def replay_view(replay: Replay) -> AnalysisView[Replay]:
    """Each list's precision, with the warnings and pauses that the policy would have made."""
    warnings = [event.day for event in replay.events if event.kind == "warned"]
    pauses = [event.day for event in replay.events if event.kind == "paused"]
    if pauses:
        times = {1: "once", 2: "twice"}.get(len(pauses), f"{len(pauses)} times")
        headline = Headline("warn", f"This policy would have paused contact {times}")
        outcome = f"Contact would have paused on {listed(pauses)}."
    else:
        headline = Headline("good", "This policy would not have paused contact")
        outcome = "Nothing would have paused."
    marks = (
        _shaded(replay, "paused", "bad"),
        _shaded(replay, "missed", "muted"),
        level(replay.floor, "ink", "Floor"),
        uprights((day.toordinal() for day in warnings), "warn", "Warning"),
        uprights((day.toordinal() for day in pauses), "bad", "Pause", "dashed"),
        *series([(week.batch_date.toordinal(), week.precision or Estimate()) for week in replay.weeks], "Precision"),
    )
    says = f"Each list's precision against a floor of {replay.floor:.2f}. {outcome}"
    x = Axis(unit="day", include=(replay.first.toordinal(), replay.last.toordinal()))
    return AnalysisView(replay, headline, (Chart("The replay", says, x, Axis(include=(0,)), marks),))


def _shaded(replay: Replay, outcome: str, tone: Tone) -> Mark:
    """A band of full height around each batch that had this outcome."""
    days = [week.batch_date.toordinal() for week in replay.weeks if week.outcome == outcome]
    return boxes([(day - 3.5, -inf, day + 3.5, inf) for day in days], tone, f"{outcome.capitalize()} week")
