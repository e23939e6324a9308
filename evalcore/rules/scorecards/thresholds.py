"""Which threshold recent matured batches favour: capacity first, then gain. Nobody is always a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from evalcore.config.economics import Economics
from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Outcomes, among
from evalcore.rules.records.analyses import Candidate
from evalcore.rules.schedule import Schedule
from evalcore.rules.scorecards.scorecard import gain
from evalcore.stats.arrays import Bools, Floats, Keys
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.ranking import admitted, precisions, rank, tally
from evalcore.stats.reasons import Reason

_FEWEST_ROWS = 20  # behind a recommendation, so that one lucky customer at the top makes none
_NEIGHBOURS = (0.5, 0.75, 0.9, 1.1, 1.25, 1.5)  # list sizes, relative to the best
_WORTH_CUTTING = 1.25  # times the gain of the best threshold that needs no cut
_MOST_TRIED = 400  # thresholds whose interval is worked out in the search for the best
_NOBODY = Candidate(
    threshold=None,
    size=0,
    largest=0,
    fits=True,
    precision=Estimate(reason=Reason.NOBODY_CONTACTED),
    gain=Estimate(0.0, 0.0, 0.0),
)


@dataclass(frozen=True)
class Terms:
    """The settings that a threshold is chosen under."""

    cap: int
    cooldown_days: int
    schedule: Schedule
    economics: Economics
    precision_floor: float
    builds_list: bool  # churnwatch builds the list and cuts it at the cap; a submitted list is never cut


def terms_of(config: Config) -> Terms:
    """The config's settings that a threshold is chosen under."""
    return Terms(
        cap=config.contact.cap,
        cooldown_days=config.contact.cooldown_days,
        schedule=config.schedule,
        economics=config.economics,
        precision_floor=0,
        builds_list=config.batches.listed is None,
    )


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


def top_of(batch_date: date, batch: Batch, outcomes: Outcomes, *, cooling: Keys, current: float, cap: int) -> Top:
    """A batch's best-scored rows, down to the `current` threshold at least.

    Customers in the cooldown could not have been listed at any threshold, so they are left out.
    """
    free = ~outcomes.excluded & ~among(batch.keys, cooling)
    scores = batch.scores[free]
    depth = max(25 * cap, 5000)
    lowest = 0.0
    if len(scores) > depth:
        lowest = min(current, float(np.partition(scores, -depth)[-depth]))
    rows = free & (batch.scores >= lowest)
    return Top(
        batch_date=batch_date,
        lowest=lowest,
        cooled=bool(len(cooling)),
        keys=batch.keys[rows],
        scores=batch.scores[rows],
        churned=outcomes.churned[rows],
        weights=outcomes.weights[rows],
    )


class _Sweep:
    """Every threshold on the pooled batches. With `cut`, each list stops at the cap and ties share the places."""

    def __init__(self, tops: Sequence[Top], terms: Terms, *, cut: bool) -> None:
        self.tops = tops
        self.terms = terms

        # One entry for each row.
        self._keys = np.concatenate([top.keys for top in tops])
        self._scores = np.concatenate([top.scores for top in tops])
        self._churned = np.concatenate([top.churned for top in tops])
        if cut:
            self._places = np.concatenate([_places(top.scores, terms.cap) for top in tops])
        else:
            self._places = np.ones(len(self._scores))
        self._weights = np.concatenate([top.weights for top in tops]) * self._places

        # One entry for each threshold, highest first, down to the lowest that every batch has all its rows for.
        order = rank(self._scores)
        self.thresholds = order.scores[order.scores >= max(top.lowest for top in tops)]
        covered = slice(len(self.thresholds))
        counts = tally(order, self._churned, self._weights)
        self.sizes = np.cumsum(np.bincount(order.level, self._places))[covered] / len(tops)
        self._precisions = precisions(counts)[covered]
        self._has_weight = np.cumsum(counts.positives + counts.negatives) > 0
        eligible = [np.searchsorted(np.sort(-top.scores), -self.thresholds, "right") for top in tops]
        self._largest = np.max(eligible, axis=0)
        self._gains = self.sizes * np.array([terms.economics.gain(1, share) for share in self._precisions.tolist()])

        allowed = cut | (self._largest <= terms.cap)
        self.paying = np.flatnonzero(allowed & (self._gains > 1e-9))

    def candidate(self, threshold: float) -> Candidate:
        """Any threshold, with intervals."""
        rows = self._scores >= threshold
        precision = rate(self._churned[rows], self._weights[rows], Reason.NOBODY_THIS_HIGH, customers=self._keys[rows])
        size = round(float(self._places[rows].sum()) / len(self.tops), 6)
        largest = max(int((top.scores >= threshold).sum()) for top in self.tops)
        return Candidate(
            threshold=threshold,
            size=size,
            largest=largest,
            fits=largest <= self.terms.cap,
            precision=precision,
            gain=gain(precision, size, self.terms.economics),
        )

    def point(self, index: int) -> Candidate:
        """One of `thresholds`, without intervals."""
        precision = expected_gain = Estimate(reason=Reason.NO_HOLDOUT)
        if self._has_weight[index]:
            precision = Estimate(float(self._precisions[index]))
            expected_gain = Estimate(float(self._gains[index]))
        largest = int(self._largest[index])
        return Candidate(
            threshold=float(self.thresholds[index]),
            size=float(self.sizes[index]),
            largest=largest,
            fits=largest <= self.terms.cap,
            precision=precision,
            gain=expected_gain,
        )

    def best(self, floor: float = 0) -> Candidate:
        """The threshold with the most gain, of those whose gain is proven and whose precision meets `floor`."""
        allowed = self.paying[self._precisions[self.paying] >= floor]
        if not len(allowed):
            return _NOBODY
        ranked = allowed[np.argsort(-self._gains[allowed].round(6), kind="stable")]
        # The best are tried one by one, and the rest at widening steps, so that a large cap costs no more time.
        steps = np.unique(np.geomspace(1, len(ranked), _MOST_TRIED).astype(int)) - 1
        for index in ranked[steps]:
            candidate = self.candidate(float(self.thresholds[index]))
            if _proven(candidate):
                return candidate
        return _NOBODY


def best_threshold(tops: Sequence[Top], terms: Terms) -> float | None:
    """The threshold that `advise` recommends, without its evidence. None is contacting nobody."""
    return _recommend(_Sweep(tops, terms, cut=False)).threshold


def _recommend(uncut: _Sweep) -> Candidate:
    best = uncut.best()
    if uncut.terms.builds_list:
        # Ties, or one crowded batch, can leave no good threshold within the cap. A built list is cut there anyway.
        capped = _Sweep(uncut.tops, uncut.terms, cut=True).best()
        if (capped.gain.value or 0) > _WORTH_CUTTING * (best.gain.value or 0):
            return capped
    return best


def _places(scores: Floats, cap: int) -> Floats:
    """The share of a place that each row gets on a list cut at the cap."""
    level = rank(scores).level
    return admitted(np.bincount(level).astype(np.float64), cap)[level]


def _proven(candidate: Candidate) -> bool:
    return (candidate.precision.denominator or 0) >= _FEWEST_ROWS and (candidate.gain.low or 0) > 0
