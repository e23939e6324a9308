"""The pages of `threshold` and `replay`."""

from itertools import pairwise
from math import inf

from evalcore.reports.charts.chart import Axis, Chart, Mark, Tone, boxes, dots, level, line, series, uprights
from evalcore.reports.pages.analysis_view import AnalysisView
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import estimated, listed
from evalcore.rules.records.analyses import Replay, ThresholdAdvice
from evalcore.stats.estimate import Estimate


def threshold_view(advice: ThresholdAdvice) -> AnalysisView[ThresholdAdvice]:
    """The recommendation, the gain by list size, and each batch's gain."""
    if advice.recommended is None:
        headline = Headline("bad", "Contact nobody")
    elif advice.recommended == advice.current.threshold:
        headline = Headline("plain", f"Keep the threshold at {advice.recommended!r}")
    else:
        headline = Headline("plain", f"Recommended threshold: {advice.recommended!r}")
    gains = [(batch.batch_date.toordinal(), batch.gain) for batch in advice.weeks]
    gaining = sum((batch.gain.value or 0) > 0 for batch in advice.weeks)
    says = f"The expected gain is over zero in {gaining} of {counted(len(gains), 'batch')}."
    marks = level(0, "muted", "Contact nobody"), *series(gains, "Expected gain")
    title = "Each batch at the current threshold" if advice.recommended is None else "Each batch at that threshold"
    by_batch = Chart(title, says, Axis(unit="day"), Axis("Gain"), marks)
    return AnalysisView(advice, headline, (_gain_by_size(advice), by_batch))


def _gain_by_size(advice: ThresholdAdvice) -> Chart:
    best, current = advice.best, advice.current
    reach = max(2 * advice.cap, current.size)
    known = [point for point in advice.curve if point.gain.value is not None and point.size <= reach]
    points = [(0.0, 0.0), *sorted((point.size, point.gain.value or 0) for point in known)]
    marks = (
        level(0, "muted", "Contact nobody"),
        uprights([advice.cap], "warn", f"The cap of {advice.cap:,}"),
        line(points, label="Expected gain"),
        dots([(current.size, current.gain.value)], "second", "Current"),
        dots([(best.size, best.gain.value)], "ink", "Advised", "crosses"),
    )
    says = f"The advice lists {best.size:,.0f} a batch, for a gain of {estimated(best.gain, 'whole')}."
    x = Axis("Mean list size, holdouts included", "whole", include=(0, advice.cap))
    return Chart("Expected gain by list size", says, x, Axis("Gain a batch"), marks)


def replay_view(replay: Replay) -> AnalysisView[Replay]:
    """Each list's precision, with the warnings and pauses that the policy would have made."""
    warnings = [event.day for event in replay.events if event.kind == "warned"]
    pauses = [event.day for event in replay.events if event.kind == "paused"]
    if pauses:
        times = {1: "once", 2: "twice"}.get(len(pauses), f"{len(pauses)} times")
        headline = Headline("warn", f"This policy would have paused contact {times}")
        outcome = f"Contact would have paused on {listed(pauses)}."
    elif all(week.precision is None for week in replay.weeks):
        headline = Headline("plain", "No batch of this replay has matured")
        outcome = "The checks paused nothing, and there are no labels yet to judge the lists by."
    elif replay.judged is False:
        headline = Headline("plain", "No pause, but the lists could not be judged")
        outcome = "Nothing would have paused, but precision had no verdict."
    elif any(week.precision is None and week.outcome != "missed" for week in replay.weeks):
        headline = Headline("plain", "No pause so far, but some batches have not matured")
        outcome = "Nothing would have paused on the labels that are in."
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
    half = min(((new.batch_date - old.batch_date).days for old, new in pairwise(replay.weeks)), default=1) / 2
    return boxes([(day - half, -inf, day + half, inf) for day in days], tone, f"{outcome.capitalize()} batch")
