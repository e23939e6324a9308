"""Finds the columns that know who will churn better than any forecast can.

A high score alone proves nothing: an honest model beats a useless champion by a wide margin. What gives a leak away is
a group of customers who nearly all churn, right beside others who do not. Honest risk rises by degrees.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
import pandas as pd

from evalcore.rules.batch import Batch, Outcomes, positions
from evalcore.rules.comparison.results import Run
from evalcore.rules.contact.holdout import draw
from evalcore.rules.records.comparisons import Leak
from evalcore.rules.records.facts import Fact, fact
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.ranking import rank, tally
from evalcore.stats.reasons import Reason

_NEARLY_ALL, _SURELY = 0.9, 0.8  # a suspect group's churn rate, and the lower end of its interval
_ODDS_RATIO = 30  # of churn, in the group against everybody else; where most customers churn, 90% is no feat
_FEWEST_CHURNERS = 0.03  # the share of all churners that a group must hold to sway a verdict
_CLIFF = 3  # the group's hazard, as a multiple of that of the customers next in line
_MOST_CHURNERS = 0.6  # a group that holds this share of all churners is suspect with no cliff
_LATER, _SURELY_LATER, _AT_ONCE = 0.65, 0.5, 0.2  # the churn rates of a group that is marked long before it leaves
_ALREADY_KNOWN = 0.8  # the share of a group that the champion must also have put first
_EDGES = (0.9, 0.7, 0.5)  # a group ends where the churn rate falls under one of these
_MOST_CODES = 50  # a numeric column with no more distinct values may be a category in disguise
_VALUES_NAMED = 3


@dataclass(frozen=True)
class Labelled:
    """The first rows of a batch, which are a random sample of its customers, and the whole batch's outcomes."""

    batch: Batch
    outcomes: Outcomes
    live: bool = False  # its scores were logged before any label was known


@dataclass(frozen=True)
class _Rows:
    """Pooled rows. Those without weight count for nothing."""

    keys: Keys
    churned: Bools
    weights: Floats

    def churn_in(self, group: Bools) -> Estimate:
        return rate(self.churned[group], self.weights[group], Reason.SMALL_GROUP, customers=self.keys[group])

    def share_of_churners(self, group: Bools) -> float:
        return float(self.weights[group & self.churned].sum() / self.weights[self.churned].sum())


@dataclass(frozen=True)
class _Column:
    """One column of pooled rows, in one or both of its readings."""

    blank: Bools
    numbers: Floats | None = None
    codes: Ints | None = None  # an index into `labels`
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class _Group:
    """The rows that come first in some order of a column's values."""

    rule: Fact
    members: Bools
    next_in_line: Bools  # as many rows again, with all that tie with them


class LeakFinder:
    """Looks for leaks in a comparison's test batches."""

    def __init__(
        self,
        tests: Sequence[Labelled],
        earlier: Labelled | None,
        *,
        features: Sequence[str],
        known_in_advance: Collection[str] = (),
    ) -> None:
        """`earlier` is the newest batch whose label window closed before the last of `tests`."""
        self._tests, self._earlier, self._vouched = tests, earlier, known_in_advance
        self._rows = _pooled(tests)
        self._by_feature = {name: self._in_column(name) for name in features if name not in known_in_advance}

    def in_shadow(self, column: str) -> tuple[Leak, ...]:
        """The leak in a logged score, if it has one."""
        leak = None if column in self._vouched else self._in_column(column)
        return (leak,) if leak else ()

    def in_model(self, run: Run) -> tuple[Leak, ...]:
        """The leaks in the features that a trained model uses, the widest first.

        If no feature leaks alone but the scores do, the leak is laid to the feature that they lean on most.
        """
        reliance = _summed([prediction.reliance for prediction in run])
        leaks = [leak for name, leak in self._by_feature.items() if leak and reliance.get(name)]
        if leaks or not reliance:
            return tuple(sorted(leaks, key=lambda leak: -leak.share_of_churners))
        heaviest = max(reliance, key=reliance.__getitem__)
        if heaviest in self._vouched:
            return ()
        scores = [
            np.full(len(test.batch), np.nan) if prediction.scores is None else prediction.scores[: len(test.batch)]
            for test, prediction in zip(self._tests, run, strict=True)
        ]
        groups = _tails(np.concatenate(scores), self._rows, fact("leak.best_scored"))
        leak = self._near_certain(heaviest, groups)
        return (leak,) if leak else ()

    def _in_column(self, name: str) -> Leak | None:
        column = _column([test.batch for test in self._tests], name)
        return self._near_certain(name, _groups(column, self._rows)) or self._marked_early(name)

    def _near_certain(self, name: str, groups: Iterator[_Group]) -> Leak | None:
        """The purest group that churns nearly to the last customer, at a cliff's edge or with most of the churners."""
        rows, leaks = self._rows, []
        for group in groups:
            inside = rows.churn_in(group.members)
            if inside.value is None or inside.low is None or inside.value < _NEARLY_ALL or inside.low < _SURELY:
                continue
            outside, share = rows.churn_in(~group.members), rows.share_of_churners(group.members)
            if outside.value is None or share < _FEWEST_CHURNERS:
                continue
            stands_out = inside.low * (1 - outside.value) >= _ODDS_RATIO * outside.value * (1 - inside.low)
            abrupt = share >= _MOST_CHURNERS or _is_cliff(inside, rows.churn_in(group.next_in_line))
            if stands_out and abrupt and not self._champion_knew(group.members):
                leaks.append(Leak(name, group.rule, churn=inside, elsewhere=outside, share_of_churners=share))
        return max(leaks, key=lambda leak: leak.churn.low or 0, default=None)

    def _marked_early(self, name: str) -> Leak | None:
        """A group of the earlier batch that churns heavily in its own window, and more heavily still in a later one.

        That is today's value joined onto old batches: it marks everybody who has left since, whenever they left.
        An honest sign of risk fades with time.
        """
        if self._earlier is None:
            return None
        at_once, later = _pooled([self._earlier]), _outcomes_in(self._tests[-1], self._earlier.batch.keys)
        for group in _groups(_column([self._earlier.batch], name), later):
            first, then = at_once.churn_in(group.members), later.churn_in(group.members)
            if first.value is None or first.high is None or then.value is None or then.low is None:
                continue
            rising = first.value >= _AT_ONCE and then.value >= _LATER and then.low > max(first.high, _SURELY_LATER)
            if rising and _is_cliff(then, later.churn_in(group.next_in_line)):
                outside, share = later.churn_in(~group.members), later.share_of_churners(group.members)
                return Leak(name, group.rule, churn=then, elsewhere=outside, share_of_churners=share, at_first=first)
        return None

    def _champion_knew(self, members: Bools) -> bool:
        """Whether the champion put the same customers first at the time, so that what marks them was there to see."""
        ends = np.cumsum([len(test.batch) for test in self._tests])
        known = 0
        for test, marked in zip(self._tests, np.split(members, ends[:-1]), strict=True):
            if test.live and marked.any():
                first = np.argsort(-test.batch.scores, kind="stable")[: marked.sum()]
                known += int(marked[first].sum())
        return bool(known >= _ALREADY_KNOWN * members.sum())


def _is_cliff(group: Estimate, next_in_line: Estimate) -> bool:
    """Compares hazards, since chances of churn bunch up under 1 however steeply honest risk rises."""
    if group.low is None or next_in_line.value is None or next_in_line.value >= 1:
        return False
    return -log(1 - group.low) >= _CLIFF * -log(1 - next_in_line.value)


def _summed(reliances: Sequence[Mapping[str, float]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for reliance in reliances:
        for name, amount in reliance.items():
            total[name] = total.get(name, 0) + amount
    return total


def _pooled(parts: Sequence[Labelled]) -> _Rows:
    return _Rows(
        keys=np.concatenate([part.batch.keys for part in parts]),
        churned=np.concatenate([part.outcomes.churned[: len(part.batch)] for part in parts]),
        weights=np.concatenate([part.outcomes.weights[: len(part.batch)] for part in parts]),
    )


def _outcomes_in(labelled: Labelled, keys: Keys) -> _Rows:
    """What became of these customers in that batch. Those who are not in it have no weight."""
    rows, present = positions(labelled.batch.keys, keys)
    churned, weights = np.zeros(len(keys), bool), np.zeros(len(keys))
    churned[present], weights[present] = labelled.outcomes.churned[rows], labelled.outcomes.weights[rows]
    return _Rows(keys, churned, weights)


def _column(batches: Sequence[Batch], name: str) -> _Column:
    """A feature or a shadow score. It is blank in a batch that lacks it."""
    if any(name in batch.categorical for batch in batches):
        codes, labels = pd.factorize(np.concatenate([_texts(batch, name) for batch in batches]))
        return _Column(blank=codes < 0, codes=codes, labels=labels.tolist())
    parts = [batch.numeric.get(name, batch.shadows.get(name, np.full(len(batch), np.nan))) for batch in batches]
    numbers = np.concatenate(parts)
    numbers[np.isinf(numbers)] = np.nan  # as a model takes them
    codes, values = pd.factorize(numbers)
    if len(values) > _MOST_CODES:
        return _Column(blank=codes < 0, numbers=numbers)
    return _Column(blank=codes < 0, numbers=numbers, codes=codes, labels=[f"{value:g}" for value in values])


def _texts(batch: Batch, name: str) -> np.ndarray:
    column = batch.categorical.get(name)
    if column is None:
        return np.full(len(batch), None, object)
    return np.array([*column.labels, None], object)[column.codes]


def _groups(column: _Column, rows: _Rows) -> Iterator[_Group]:
    """Every group worth testing: the blanks, the filled cells, either end of the numbers and the worst categories."""
    if column.blank.any() and not column.blank.all():
        yield _Group(fact("leak.blank"), column.blank, ~column.blank)
        yield _Group(fact("leak.filled"), ~column.blank, column.blank)
    if column.numbers is not None:
        for members, beside in _heads(column.numbers, rows):
            yield _Group(fact("leak.at_least", value=float(column.numbers[members].min())), members, beside)
        for members, beside in _heads(-column.numbers, rows):
            yield _Group(fact("leak.at_most", value=float(column.numbers[members].max())), members, beside)
    if column.codes is not None:
        for members, beside in _heads(_rates_among_others(column.codes, rows), rows):
            codes, counts = np.unique(column.codes[members], return_counts=True)
            named = tuple(column.labels[code][:40] for code in codes[np.argsort(-counts)][:_VALUES_NAMED])
            if len(codes) > len(named):
                yield _Group(fact("leak.among", values=named, more=len(codes) - len(named)), members, beside)
            else:
                yield _Group(fact("leak.one_of", values=named), members, beside)


def _tails(scores: Floats, rows: _Rows, rule: Fact) -> Iterator[_Group]:
    for members, beside in _heads(scores, rows):
        yield _Group(rule, members, beside)


def _heads(values: Floats, rows: _Rows) -> Iterator[tuple[Bools, Bools]]:
    """For each of `_EDGES`, the rows with the highest values down to it, and those next in line. NaN comes last."""
    order = rank(np.where(np.isnan(values), -np.inf, values))
    counts = tally(order, rows.churned, rows.weights)
    sizes = counts.positives + counts.negatives
    reached = np.cumsum(sizes)
    ends = set()
    for edge in _EDGES:
        surplus = np.cumsum(counts.positives - edge * sizes)[:-1]  # the last level is left, to compare with
        if len(surplus) and surplus.max() > 0:
            ends.add(int(surplus.argmax()))
    for last in sorted(ends):
        members = order.level <= last
        yield members, ~members & (order.level <= np.searchsorted(reached, 2 * reached[last]))


def _rates_among_others(codes: Ints, rows: _Rows) -> Floats:
    """Each row's category's churn rate in the other half of the customers. By their own, rare ones would all leak."""
    rates = np.full(len(codes), np.nan)
    half = draw(rows.keys, "leak") < 0.5
    size = int(codes.max(initial=0)) + 1
    for learning in (half, ~half):
        source, target = learning & (codes >= 0), ~learning & (codes >= 0)
        weight = np.bincount(codes[source], rows.weights[source], size)
        churn = np.bincount(codes[source], (rows.weights * rows.churned)[source], size)
        rates[target] = (churn / (weight + 1))[codes[target]]  # the 1 holds back a category of one or two
    return rates
