"""The pages of `threshold`, `effect` and `replay`."""

from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from evalcore.reports.charts.chart import Axis, Chart, Tone, boxes, dots, level, series, steps, uprights, whiskers
from evalcore.reports.text.verdicts import Headline, of_effect
from evalcore.reports.text.words import counted, estimated, listed
from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice
from evalcore.rules.records.scorecards import Basis
from evalcore.stats.estimate import Estimate

R = TypeVar("R", ThresholdAdvice, Effect, Replay)


@dataclass(frozen=True)
class AnalysisView(Generic[R]):
    result: R
    headline: Headline
    charts: tuple[Chart, ...]
    bases: tuple[Basis, ...] = ()  # of the stored scorecards that it rests on


def threshold_view(advice: ThresholdAdvice) -> AnalysisView[ThresholdAdvice]:
    if advice.recommended is None:
        headline = Headline("bad", "Contact nobody")
    else:
        headline = Headline("plain", f"Recommended threshold: {advice.recommended:.4g}")
    weeks = [(week.batch_date.toordinal(), week.gain) for week in advice.weeks]
    gaining = sum((week.gain.value or 0) > 0 for week in advice.weeks)
    says = f"The expected gain is over zero in {gaining} of {counted(len(weeks), 'week')}."
    marks = level(0, "muted", "Contact nobody"), *series(weeks, "Expected gain")
    each_week = Chart("Each week at that threshold", says, Axis(unit="day"), Axis("Gain"), marks)
    return AnalysisView(advice, headline, (_gain_by_size(advice), each_week))


def _gain_by_size(advice: ThresholdAdvice) -> Chart:
    best, current = advice.best, advice.current
    known = sorted((each for each in advice.curve if each.gain.value is not None), key=lambda each: each.size)
    over = min((each.size for each in known if not each.fits), default=advice.cap)
    reach = 1.05 * max(2 * advice.cap, over, min(current.size, 5 * advice.cap))
    points = [(0.0, 0.0), *((each.size, each.gain.value or 0) for each in known if each.size <= reach)]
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
    return AnalysisView(effect, of_effect(effect), tuple(filter(None, (_arms(effect), effect_over_time(effect)))))


def effect_over_time(effect: Effect) -> Chart | None:
    looks = [(look.batch_date.toordinal(), look.difference.through(lambda share: 100 * share)) for look in effect.looks]
    if effect.difference.value is None:
        return None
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
    says = "{:.1%} of the contact arm churned, and {:.1%} of the holdout.".format(*(arm.value for arm in arms))
    bars = boxes((0, row - 0.35, arm.value or 0, row + 0.35) for row, arm in enumerate(arms))
    marks = bars, whiskers(enumerate(arms), "ink", label="95% interval", across=True)
    return Chart("Churn in the two arms", says, Axis("Churn", "percent"), Axis(rows=("Contact", "Holdout")), marks)


def replay_view(replay: Replay) -> AnalysisView[Replay]:
    days = {kind: [each.day for each in replay.events if each.kind == kind] for kind in ("warned", "paused")}
    if days["paused"]:
        times = {1: "once", 2: "twice"}.get(len(days["paused"]), f"{len(days['paused'])} times")
        headline = Headline("warn", f"This policy would have paused contact {times}")
    else:
        headline = Headline("good", "This policy would not have paused contact")
    tones: dict[str, Tone] = {"paused": "bad", "missed": "muted"}
    spans = (
        boxes(
            [
                (w.batch_date.toordinal() - 3.5, -inf, w.batch_date.toordinal() + 3.5, inf)
                for w in replay.weeks
                if w.outcome == name
            ],
            tone,
            f"{name.capitalize()} week",
        )
        for name, tone in tones.items()
    )
    marks = (
        *spans,
        level(replay.floor, "ink", "Floor"),
        uprights((day.toordinal() for day in days["warned"]), "warn", "Warning"),
        uprights((day.toordinal() for day in days["paused"]), "bad", "Pause", "dashed"),
        *series([(week.batch_date.toordinal(), week.precision or Estimate()) for week in replay.weeks], "Precision"),
    )
    says = f"Each list's precision against a floor of {replay.floor:.2f}. "
    says += (
        f"Contact would have paused on {listed(days['paused'])}." if days["paused"] else "Nothing would have paused."
    )
    x = Axis(unit="day", include=(replay.first.toordinal(), replay.last.toordinal()))
    return AnalysisView(replay, headline, (Chart("The replay", says, x, Axis(include=(0,)), marks),))
