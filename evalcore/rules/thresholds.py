"""Which threshold recent matured batches favour: capacity first, then gain. Nobody is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from evalcore.config import Config
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.records.analyses import Candidate, ThresholdAdvice, WeekAtThreshold
from evalcore.rules.scorecard import gain, thinned
from evalcore.stats.arrays import Bools, Floats, Keys
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.ranking import precisions, rank, tally

_FEWEST_ROWS = 20  # behind a recommendation, so that one lucky customer at the top makes none
_NEIGHBOURS = (0.5, 0.75, 0.9, 1.1, 1.25, 1.5)  # list sizes, relative to the best
_AFTER_CONTACT = " These figures are after contact with no holdout, so they understate the risk and the gain."
_NOBODY = Candidate(None, 0, 0, True, Estimate(reason="nobody is contacted"), Estimate(0.0, 0.0, 0.0))


@dataclass(frozen=True)
class Top:
    """A batch's rows from `lowest` up. Any lower threshold is far over the cap."""

    sunday: date
    lowest: float
    keys: Keys
    scores: Floats
    churned: Bools
    weights: Floats


def top_of(sunday: date, batch: Batch, outcomes: Outcomes, current: float, cap: int) -> Top:
    scores, depth = batch.scores[~outcomes.excluded], max(25 * cap, 5000)
    lowest = min(current, float(np.partition(scores, -depth)[-depth])) if len(scores) > depth else 0.0
    rows = ~outcomes.excluded & (batch.scores >= lowest)
    return Top(sunday, lowest, batch.keys[rows], batch.scores[rows], outcomes.churned[rows], outcomes.weights[rows])


def advise(
    weeks: Sequence[Top], version: str, current: float, after_contact: bool, now: datetime, config: Config
) -> ThresholdAdvice:
    cap, economics = config.contact.cap, config.economics
    keys, scores, churned, weights = (
        np.concatenate([getattr(week, name) for week in weeks]) for name in ("keys", "scores", "churned", "weights")
    )
    order = rank(scores)
    thresholds = order.scores[order.scores >= max(week.lowest for week in weeks)]
    counts = tally(order, churned, weights)
    precision, weighed = precisions(counts), np.cumsum(counts.positives + counts.negatives) > 0
    by_week = np.array([np.searchsorted(np.sort(-week.scores), -thresholds, "right") for week in weeks])
    sizes, largest = by_week.mean(axis=0), by_week.max(axis=0)
    gains = sizes * np.array([economics.gain(1, share) for share in precision[: len(thresholds)].tolist()])

    def candidate(threshold: float) -> Candidate:
        rows = scores >= threshold
        found = rate(churned[rows], weights[rows], "nobody scores this high", customers=keys[rows])
        size, most = int(rows.sum()) / len(weeks), max(int((week.scores >= threshold).sum()) for week in weeks)
        return Candidate(threshold, size, most, most <= cap, found, gain(found, size, economics))

    def point(n: int) -> Candidate:
        figures = (
            Estimate(float(each[n])) if weighed[n] else Estimate(reason="no holdout") for each in (precision, gains)
        )
        return Candidate(float(thresholds[n]), float(sizes[n]), int(largest[n]), bool(largest[n] <= cap), *figures)

    paying = np.flatnonzero((largest <= cap) & (gains > 1e-9))
    paying = paying[np.argsort(-gains[paying].round(6), kind="stable")]
    # The best are tried one by one, and the rest at widening steps, so that a large cap costs no more time.
    tried = paying[np.unique(np.geomspace(1, len(paying), 400).astype(int)) - 1] if len(paying) else paying
    best = next((each for n in tried if _proven(each := candidate(float(thresholds[n])))), _NOBODY)
    around = best.size or cap / 2
    near = np.searchsorted(sizes, [around * factor for factor in _NEIGHBOURS])
    at = int(np.searchsorted(sizes, best.size))
    shown = sorted({n for n in (*near.tolist(), at - 1, at, at + 1) if 0 <= n < len(thresholds)})
    chosen = current if best.threshold is None else best.threshold
    return ThresholdAdvice(
        at=now,
        version=version,
        sundays=tuple(week.sunday for week in weeks),
        cap=cap,
        economics=economics,
        summary=_summary(best, bool(len(paying)), len(weeks)) + (_AFTER_CONTACT if after_contact else ""),
        recommended=best.threshold,
        best=best,
        current=candidate(current),
        neighbours=(_NOBODY, *(candidate(float(thresholds[n])) for n in shown)),
        weeks=tuple(_week(week, chosen, config) for week in weeks),
        curve=tuple(point(n) for n in thinned(np.ceil(sizes).astype(np.intp), cap).tolist()),
        candidates=len(thresholds) + 1,
    )


def _proven(candidate: Candidate) -> bool:
    return (candidate.precision.denominator or 0) >= _FEWEST_ROWS and (candidate.gain.low or 0) > 0


def _week(week: Top, threshold: float, config: Config) -> WeekAtThreshold:
    rows = week.scores >= threshold
    precision, size = rate(week.churned[rows], week.weights[rows], "nobody scores this high"), int(rows.sum())
    return WeekAtThreshold(week.sunday, size, precision, gain(precision, size, config.economics))


def _summary(best: Candidate, some_pay: bool, weeks: int) -> str:
    evidence = f"the last {weeks} matured batches" if weeks > 1 else "the one matured batch"
    if best.threshold is None:
        reason = "gains more than chance explains" if some_pay else "gains anything"
        return f"Contact nobody: on {evidence}, no list within the cap {reason} at these costs."
    return (
        f"Contact scores of {best.threshold:.4g} and over: on {evidence}, that lists about {best.size:,.0f} "
        f"customers a week for an expected gain of {best.gain.value:,.0f}."
    )
