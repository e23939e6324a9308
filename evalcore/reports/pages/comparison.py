"""A comparison's page: the verdict, the differences, the trajectories and the folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle, pairwise

from evalcore.reports.charts.chart import Axis, Chart, Kind, Mark, Tone, boxes, dots, line, uprights, whiskers
from evalcore.reports.text.sentences import counted, say
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import Style, clipped, difference, number
from evalcore.rules.comparison.promotion import outlook
from evalcore.rules.comparison.verdict import METRIC_NAMES
from evalcore.rules.records.comparisons import LOWER_IS_BETTER, METRICS, Comparison, Metric, ModelResult, Rival, Step
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.scorecards import Basis
from evalcore.stats.estimate import Estimate

_STYLES: dict[Metric, Style] = {
    "average_precision": "fine",
    "roc_auc": "fine",
    "brier": "finest",
    "precision": "fine",
    "gain": "whole",
}
_VERDICTS = {
    "better": Headline("good", "Better"),
    "worse": Headline("bad", "Worse"),
    "cannot_tell": Headline("plain", "Cannot tell"),
    "withheld": Headline("warn", "Too good to be true"),
}
_PENS: tuple[tuple[Tone, Kind], ...] = (("main", "line"), ("third", "dashed"), ("second", "dotted"), ("fourth", "line"))
_FOLDS = 26
_SLICE_ROWS = 240


@dataclass(frozen=True)
class Measure:
    """A metric, as the page names and formats it."""

    metric: Metric
    name: str
    style: Style


@dataclass(frozen=True)
class ComparisonView:
    """What a comparison's page shows."""

    id: int
    result: Comparison
    headline: Headline
    measures: tuple[Measure, ...]  # the primary one first
    models: tuple[ModelResult, ...]  # the champion, the challengers, the baselines
    detailed: tuple[ModelResult, ...]  # the challengers with a result, then the champion
    slice_rows: int  # for each of those
    challengers: tuple[tuple[Rival, Headline], ...]
    forests: tuple[Chart, ...]
    trajectories: tuple[Chart, ...]
    calendar: Chart | None
    bases: tuple[Basis, ...]
    champion_since: Fact | None  # what has become of the champion
    steps: tuple[Step, ...]
    about_lists: str


def comparison_view(comparison_id: int, result: Comparison, history: CheckHistory | None = None) -> ComparisonView:
    """The view of one stored comparison, whether or not it gave a result."""
    metrics = sorted(METRICS, key=lambda metric: metric != result.primary_metric)
    measures = tuple(_measure(metric) for metric in metrics)
    rivals = [rival for rival in result.challengers.values() if rival.metrics]
    champion = [result.champion] if result.champion else []
    since, steps = outlook(comparison_id, result, history) if history else (None, ())
    headline = headline_of(result)
    if since:
        headline = Headline("plain", f"{headline.text} (the champion has changed since)")
    return ComparisonView(
        id=comparison_id,
        result=result,
        headline=headline,
        measures=measures,
        models=(*champion, *rivals, *(baseline for baseline in result.baselines.values() if baseline.metrics)),
        detailed=(*rivals, *champion),
        slice_rows=_SLICE_ROWS // (len(rivals) + 1),
        challengers=tuple(
            (rival, _VERDICTS[rival.verdict] if rival.metrics else Headline("warn", "Failed"))
            for rival in result.challengers.values()
        ),
        forests=tuple(_forest(measure, rivals, result) for measure in measures if rivals),
        trajectories=tuple(_trajectory(measure, champion[0], rivals) for measure in measures[:3] if champion),
        calendar=_calendar(result) if result.folds else None,
        bases=tuple(sorted({fold.basis for fold in result.folds})),
        champion_since=since,
        steps=steps,
        about_lists=about_lists(result),
    )


def about_lists(result: Comparison) -> str:
    """Which lists a comparison's precision and gain are of."""
    if result.cooldown_days is None:
        return f"Precision and gain are of the best {result.cap:,} scores, with no threshold, cooldown or holdout."
    return (
        f"Precision and gain are of the lists that each model would have made: at its threshold, without the "
        f"excluded, under a cap of {result.cap:,} and a cooldown of {counted(result.cooldown_days, 'day')}. "
        f"Gain leaves out the {result.holdout_share:.0%} who are held out."
    )


def headline_of(result: Comparison) -> Headline:
    """The comparison's outcome in one line."""
    if not result.answered:
        return Headline("warn", "Nothing could be compared")
    if result.winner and any(limit.verdict == "breach" for limit in result.challengers[result.winner].acceptance):
        return Headline("warn", f"{clipped(result.winner)} is better than the champion, but breaches a limit")
    if result.winner:
        return Headline("good", f"{clipped(result.winner)} is better than the champion")
    leaks = [leak for rival in result.challengers.values() for leak in rival.leaks]
    if leaks:
        return Headline("warn", f"Too good to be true: {clipped(leaks[0].column)} gives the outcome away")
    if all(rival.verdict == "worse" for rival in result.challengers.values() if rival.metrics):
        return Headline("plain", "The champion is better")
    return Headline("plain", "No challenger is shown to be better")


def _measure(metric: Metric) -> Measure:
    name = say(METRIC_NAMES[metric])
    return Measure(metric, name[0].upper() + name[1:], _STYLES[metric])


def _forest(measure: Measure, rivals: Sequence[Rival], result: Comparison) -> Chart:
    deltas = [rival.delta[measure.metric] for rival in rivals]
    says = "; ".join(f"{clipped(rival.name)} {difference(delta)}" for rival, delta in zip(rivals, deltas, strict=True))
    marks = (
        uprights([0], "ink", "The champion", "dashed"),
        whiskers(enumerate(deltas), label="95% interval", across=True),
        dots((delta.value, row) for row, delta in enumerate(deltas)),
    )
    x = Axis("← better" if measure.metric in LOWER_IS_BETTER else "better →")
    title = measure.name + (", which decides" if measure.metric == result.primary_metric else "")
    return Chart(title, f"{says}.", x, Axis(rows=tuple(clipped(rival.name) for rival in rivals)), marks)


def _trajectory(measure: Measure, champion: ModelResult, rivals: Sequence[Rival]) -> Chart:
    marks: list[Mark] = []
    means = []
    pens: list[tuple[Tone, Kind]] = [("ink", "line")]
    pens += [pen for pen, _ in zip(cycle(_PENS), rivals)]
    for model, (tone, kind) in zip([champion, *rivals], pens, strict=True):
        points = [(fold.test.toordinal(), fold.metrics.get(measure.metric, Estimate()).value) for fold in model.folds]
        marks += [line(points, tone, model_name(model), kind), dots(points, tone)]
        if measure.metric in model.metrics:
            means.append(f"{model_name(model)} {number(model.metrics[measure.metric].mean.value, measure.style)}")
    says = f"Means: {'; '.join(means)}." if means else "It is undefined in every fold."
    x = Axis("Test batch", "day", include=tuple(fold.test.toordinal() for fold in champion.folds))
    return Chart(measure.name, says, x, Axis(), tuple(marks))


def model_name(model: ModelResult) -> str:
    """A model's name in a legend."""
    return clipped(model.name) + (" (champion)" if model.kind == "champion" else "")


def _calendar(result: Comparison) -> Chart:
    folds = result.folds[-_FOLDS:]
    dates = sorted({day for fold in folds for day in (*fold.train, *fold.purged, fold.test)})
    period = min(((later - earlier).days for earlier, later in pairwise(dates)), default=1)
    margin = 0.43 * period  # leaves a gap between neighbouring boxes

    def cells(days: Sequence[Sequence[date]], tone: Tone, label: str, kind: Kind) -> Mark:
        spans = [(row, *run) for row, batch_dates in enumerate(days) for run in _runs(batch_dates, period)]
        corners = [(first - margin, row - 0.32, last + margin, row + 0.32) for row, first, last in spans]
        return boxes(corners, tone, label, kind)

    marks = (
        cells([fold.train for fold in folds], "main", "Trained on", "solid"),
        cells([fold.purged for fold in folds], "muted", "Purged: labels not yet known", "wash"),
        dots([(fold.test.toordinal(), row) for row, fold in enumerate(folds)], "ink", "Tested on", "crosses"),
    )
    last = folds[-1]
    says = (
        f"Each row trains only on labels known on its test date. The last has {counted(len(last.train), 'batch')},"
        f" and leaves out {len(last.purged)} whose {result.horizon_days}-day labels were still to come."
    )
    rows = tuple(f"{fold.test.day} {fold.test:%b}" for fold in folds)
    return Chart("The folds on the calendar", says, Axis(unit="day"), Axis(rows=rows), marks)


def _runs(days: Sequence[date], period: int) -> list[tuple[int, int]]:
    """The first and last of each run of batches without a gap, as ordinals.

    `period` is the fewest days between two batches. Months differ in length, so only a longer step is a gap.
    """
    runs: list[tuple[int, int]] = []
    for day in sorted(map(date.toordinal, days)):
        if runs and day - runs[-1][1] < 1.5 * period:
            runs[-1] = (runs[-1][0], day)
        else:
            runs.append((day, day))
    return runs
