"""Which threshold recent matured batches favour: capacity first, then gain. Nobody is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Outcomes, among
from evalcore.rules.records.analyses import Candidate, ThresholdAdvice, WeekAtThreshold
from evalcore.rules.scorecards.scorecard import gain, thinned
from evalcore.stats.arrays import Bools, Floats, Keys
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.ranking import admitted, precisions, rank, tally

_FEWEST_ROWS = 20  # behind a recommendation, so that one lucky customer at the top makes none
_NEIGHBOURS = (0.5, 0.75, 0.9, 1.1, 1.25, 1.5)  # list sizes, relative to the best
_WORTH_CUTTING = 1.25  # times the gain of the best threshold that needs no cut
_AFTER_CONTACT = " These figures are after contact with no holdout, so they understate the risk and the gain."
_NO_COOLDOWN = " Nobody was in a cooldown in these weeks. Once some are, a lower threshold will fill the list."
_NOBODY = Candidate(None, 0, 0, True, Estimate(reason="nobody is contacted"), Estimate(0.0, 0.0, 0.0))


@dataclass(frozen=True)
class Top:
    """A batch's rows from `lowest` up. Any lower threshold is far over the cap."""

    batch_date: date
    lowest: float
    cooled: bool  # some customers were in the cooldown
    keys: Keys
    scores: Floats
    churned: Bools
    weights: Floats


def top_of(batch_date: date, batch: Batch, outcomes: Outcomes, cooling: Keys, current: float, cap: int) -> Top:
    """Customers in the cooldown could not have been listed at any threshold, so they are left out."""
    free = ~outcomes.excluded & ~among(batch.keys, cooling)
    scores, depth = batch.scores[free], max(25 * cap, 5000)
    lowest = min(current, float(np.partition(scores, -depth)[-depth])) if len(scores) > depth else 0.0
    rows = free & (batch.scores >= lowest)
    columns = batch.keys[rows], batch.scores[rows], outcomes.churned[rows], outcomes.weights[rows]
    return Top(batch_date, lowest, bool(len(cooling)), *columns)


class _Sweep:
    """Every threshold on the pooled weeks. With `cut`, each week's list stops at the cap and ties share the places."""

    def __init__(self, weeks: Sequence[Top], config: Config, *, cut: bool) -> None:
        self.weeks, self.config, cap = weeks, config, config.contact.cap
        self._keys, self._scores, self._churned, weights = (
            np.concatenate([getattr(week, name) for week in weeks]) for name in ("keys", "scores", "churned", "weights")
        )
        self._places = np.concatenate([_places(week.scores, cap) for week in weeks]) if cut else np.ones(len(weights))
        self._weights, order = weights * self._places, rank(self._scores)
        self.thresholds = order.scores[order.scores >= max(week.lowest for week in weeks)]
        known, counts = slice(len(self.thresholds)), tally(order, self._churned, self._weights)
        self._precisions, self._weighed = precisions(counts)[known], np.cumsum(counts.positives + counts.negatives) > 0
        self.sizes = np.cumsum(np.bincount(order.level, self._places))[known] / len(weeks)
        self._largest = np.max([np.searchsorted(np.sort(-w.scores), -self.thresholds, "right") for w in weeks], axis=0)
        self._gains = self.sizes * np.array([config.economics.gain(1, share) for share in self._precisions.tolist()])
        self.paying = np.flatnonzero((cut | (self._largest <= cap)) & (self._gains > 1e-9))

    def candidate(self, threshold: float) -> Candidate:
        rows = self._scores >= threshold
        found = rate(self._churned[rows], self._weights[rows], "nobody scores this high", customers=self._keys[rows])
        size = round(float(self._places[rows].sum()) / len(self.weeks), 6)
        most = max(int((week.scores >= threshold).sum()) for week in self.weeks)
        fits = most <= self.config.contact.cap
        return Candidate(threshold, size, most, fits, found, gain(found, size, self.config.economics))

    def point(self, n: int) -> Candidate:
        """Without intervals."""
        values, most = (self._precisions[n], self._gains[n]), int(self._largest[n])
        figures = (Estimate(float(each)) if self._weighed[n] else Estimate(reason="no holdout") for each in values)
        return Candidate(
            float(self.thresholds[n]), float(self.sizes[n]), most, most <= self.config.contact.cap, *figures
        )

    def best(self, floor: float = 0) -> Candidate:
        allowed = self.paying[self._precisions[self.paying] >= floor]
        ranked = allowed[np.argsort(-self._gains[allowed].round(6), kind="stable")]
        # The best are tried one by one, and the rest at widening steps, so that a large cap costs no more time.
        tried = ranked[np.unique(np.geomspace(1, len(ranked), 400).astype(int)) - 1] if len(ranked) else ranked
        return next((each for n in tried if _proven(each := self.candidate(float(self.thresholds[n])))), _NOBODY)


def _places(scores: Floats, cap: int) -> Floats:
    level = rank(scores).level
    return admitted(np.bincount(level).astype(np.float64), cap)[level]


def advise(
    weeks: Sequence[Top], version: str, current: float, after_contact: bool, now: datetime, config: Config
) -> ThresholdAdvice:
    sweep, cap = _Sweep(weeks, config, cut=False), config.contact.cap
    best, sizes, thresholds = sweep.best(), sweep.sizes, sweep.thresholds
    if config.batches.listed is None:
        # Ties, or one crowded week, can leave no good threshold within the cap. A built list is cut there anyway.
        capped = _Sweep(weeks, config, cut=True).best()
        best = capped if (capped.gain.value or 0) > _WORTH_CUTTING * (best.gain.value or 0) else best
    caveats = _AFTER_CONTACT if after_contact else ""
    if best.precision.value is not None and best.precision.value < config.precision_floor:
        safe = sweep.best(config.precision_floor).threshold
        caveats += f" But its precision of {best.precision.value:.2f} is under your floor, and would pause contact: "
        caveats += f"the best threshold that meets the floor is {safe:g}." if safe else "no threshold meets the floor."
    if config.contact.cooldown_days > 7 and best.largest > 0.9 * cap and not any(week.cooled for week in weeks):
        caveats += _NO_COOLDOWN
    around = best.size or cap / 2
    near = np.searchsorted(sizes, [around * factor for factor in _NEIGHBOURS])
    at = int((thresholds > (best.threshold or 2)).sum())
    shown = sorted({n for n in (*near.tolist(), at - 1, at, at + 1) if 0 <= n < len(thresholds)})
    chosen = current if best.threshold is None else best.threshold
    return ThresholdAdvice(
        at=now,
        version=version,
        batch_dates=tuple(week.batch_date for week in weeks),
        cap=cap,
        economics=config.economics,
        summary=_summary(best, bool(len(sweep.paying)), len(weeks)) + caveats,
        recommended=best.threshold,
        best=best,
        current=sweep.candidate(current),
        neighbours=(
            _NOBODY,
            *(best if thresholds[n] == best.threshold else sweep.candidate(float(thresholds[n])) for n in shown),
        ),
        weeks=tuple(_week(week, chosen, config) for week in weeks),
        curve=tuple(sweep.point(n) for n in thinned(np.ceil(sizes).astype(np.intp), cap).tolist()),
        candidates=len(thresholds) + 1,
    )


def _proven(candidate: Candidate) -> bool:
    return (candidate.precision.denominator or 0) >= _FEWEST_ROWS and (candidate.gain.low or 0) > 0


def _week(week: Top, threshold: float, config: Config) -> WeekAtThreshold:
    rows = week.scores >= threshold
    precision, size = rate(week.churned[rows], week.weights[rows], "nobody scores this high"), int(rows.sum())
    return WeekAtThreshold(week.batch_date, size, precision, gain(precision, size, config.economics))


def _summary(best: Candidate, some_pay: bool, weeks: int) -> str:
    evidence = f"the last {weeks} matured batches" if weeks > 1 else "the one matured batch"
    if best.threshold is None:
        reason = "gains more than chance explains" if some_pay else "gains anything"
        return f"Contact nobody: on {evidence}, no list within the cap {reason} at these costs."
    return (
        f"Contact scores of {best.threshold:.4g} and over: on {evidence}, that lists about {best.size:,.0f} "
        f"customers a week{'' if best.fits else ', cut at the cap,'} for an expected gain of {best.gain.value:,.0f}."
    )
