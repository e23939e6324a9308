"""Plays thresholds through past batches with the list builder, and measures the lists that each would have made."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.contact.listing import ListPolicy, Selection, in_cooldown, merits_of, own_thresholds, play
from evalcore.rules.contact.stakes import stakes_of
from evalcore.rules.records.analyses import BatchAtThreshold, Candidate
from evalcore.stats.arrays import Floats, Ints, Keys
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.list_gain import completed_labels, joint_multiplier, totals
from evalcore.stats.reasons import Reason

_MOST_THRESHOLDS = 40
_WARM_UP_COOLDOWNS = 2  # the first list is large and comes back all at once, so the lists take a while to settle

PastBatch = tuple[date, Batch, Outcomes | None]  # without outcomes, it only warms the cooldown


@dataclass(frozen=True)
class Plan:
    """Which batches a trial plays, oldest first, and which of those it counts."""

    played: tuple[date, ...]
    counted: tuple[date, ...]
    warm: bool  # every counted batch meets a full cooldown


def plan_trial(
    available: Sequence[date], wanted: Sequence[date], *, released: Collection[date], cooldown_days: int, period: float
) -> Plan:
    """Counts the `wanted` batches that have a full cooldown behind them, or else the last alone.

    The cooldown fills from the `available` batches, and from lists that were `released` just before the first of them.
    `period` is the days from one batch to the next.
    """
    start = min([available[0], *(day for day in released if (available[0] - day).days < cooldown_days)])
    warm = [day for day in wanted if (day - start).days + period >= cooldown_days]
    counted = warm or wanted[-1:]
    reach = _WARM_UP_COOLDOWNS * cooldown_days
    played = [day for day in available if (counted[0] - day).days <= reach and day <= counted[-1]]
    return Plan(tuple(played), tuple(counted), warm=bool(warm))


@dataclass(frozen=True)
class Lists:
    """One threshold's lists. Its rows are numbered through all the counted batches."""

    threshold: float | None  # None lists nobody
    selections: tuple[Selection, ...]  # of every played batch
    rows: Ints
    places: Floats  # 1 for a listed row; rows that tie for a list's last places share them

    def same_as(self, other: "Lists") -> bool:
        """Whether both list the same customers in every batch."""
        pairs = zip(self.selections, other.selections, strict=True)
        return all(np.array_equal(ours.rows, theirs.rows) for ours, theirs in pairs)


class Trial:
    """Past batches under one policy, whose threshold is open.

    `past` is read once, oldest first, and only the rows that some threshold could list are kept. `earlier` holds lists
    that really went out before the first batch.
    """

    def __init__(
        self, past: Iterable[PastBatch], policy: ListPolicy, *, earlier: Mapping[date, Keys] | None = None
    ) -> None:
        self.policy, self._earlier = policy, earlier or {}
        self._batches: dict[date, Batch] = {}
        labels: dict[date, Outcomes] = {}
        for batch_date, batch, outcomes in past:
            resting_lists = sum((batch_date - day).days < policy.cooldown_days for day in self._batches)
            resting = policy.cap * resting_lists + len(in_cooldown(self._earlier, batch_date, policy.cooldown_days))
            rows = _within_reach(batch, policy, depth=resting + policy.cap + 1)
            self._batches[batch_date] = batch.take(rows)
            if outcomes is not None:
                labels[batch_date] = Outcomes(outcomes.churned[rows], outcomes.excluded[rows], outcomes.weights[rows])
        self.counted = tuple(labels)
        self.warm_up = tuple(day for day in self._batches if day not in labels)

        # One entry for each row of the counted batches.
        batches = [self._batches[day] for day in self.counted]
        stakes = [stakes_of(batch, policy.economics) for batch in batches]
        self._starts = np.cumsum([0, *map(len, batches)])
        self._keys = np.concatenate([batch.keys for batch in batches])
        self._scores = np.concatenate([batch.scores for batch in batches])
        self._churned = np.concatenate([outcomes.churned for outcomes in labels.values()])
        self._weights = np.concatenate([outcomes.weights for outcomes in labels.values()])
        self._churn = completed_labels(self._scores, self._churned, self._weights)
        worth, cost = np.concatenate([own.worth for own in stakes]), np.concatenate([own.cost for own in stakes])
        self._gains = policy.contact_share * (worth * self._churn - cost)
        self._swings = policy.contact_share * worth * self._weights

    def lists(self, threshold: float | None) -> Lists:
        """The lists that this threshold would have made, each starting a cooldown."""
        policy = replace(self.policy, cap=0) if threshold is None else replace(self.policy, threshold=threshold)
        selections = dict(zip(self._batches, play(self._batches.items(), policy, earlier=self._earlier), strict=True))
        rows, places = [], []
        for day, start in zip(self.counted, self._starts, strict=False):
            selection = selections[day]
            sure = np.setdiff1d(selection.rows, selection.tied, assume_unique=True)
            share = (len(selection.rows) - len(sure)) / max(len(selection.tied), 1)
            rows += [start + sure, start + selection.tied]
            places += [np.ones(len(sure)), np.full(len(selection.tied), share)]
        return Lists(threshold, tuple(selections.values()), np.concatenate(rows), np.concatenate(places))

    def search(self) -> list[Lists]:
        """The lists of the thresholds worth trying, highest first. No two are the same, and none is empty.

        Where few distinct scores can be listed, each is tried. Otherwise round numbers are, spaced by list size.
        """
        scores = self._listed_scores(self.lists(-np.inf))
        if not len(scores):
            return []
        thresholds = np.unique(scores).tolist()
        if len(thresholds) > _MOST_THRESHOLDS:
            spaced = np.quantile(scores, np.arange(_MOST_THRESHOLDS) / _MOST_THRESHOLDS, method="lower").tolist()
            for digits in range(2, 18):
                thresholds = sorted({rounded_down(score, digits) for score in spaced})
                if len(thresholds) >= _MOST_THRESHOLDS / 4:
                    break
        if self.policy.thresholds:
            thresholds.append(self._top_threshold())  # only the groups with their own
        tried: list[Lists] = []
        for threshold in reversed(thresholds):
            lists = self.lists(threshold)
            if len(lists.rows) and not (tried and lists.same_as(tried[-1])):
                tried.append(self._in_fewest_digits(lists))
        return tried

    def candidates(self, tried: Sequence[Lists], *, against: Lists) -> list[Candidate]:
        """The figures of each of `tried`, for one batch. The intervals of their advantages all hold together."""
        everything = [*tried, against]
        customers = np.unique(np.concatenate([self._keys[lists.rows] for lists in everything]))
        gains, swings = np.zeros((2, len(everything), len(customers)))
        for number, lists in enumerate(everything):
            customer = np.searchsorted(customers, self._keys[lists.rows])
            share = lists.places / len(self.counted)
            gains[number] = np.bincount(customer, share * self._gains[lists.rows], len(customers))
            swings[number] = np.bincount(customer, share * self._swings[lists.rows], len(customers))
        own = totals(gains[:-1], swings[:-1])
        ahead = totals(gains[:-1] - gains[-1], swings[:-1] - swings[-1])
        multiplier = joint_multiplier(ahead.covariance)

        candidates = []
        for number, lists in enumerate(tried):
            gain = advantage = Estimate(reason=Reason.NO_HOLDOUT)
            if self._is_known(lists.rows):
                gain = _around(own.values[number], Z95 * own.errors[number])
                if self._is_known(against.rows):
                    advantage = _around(ahead.values[number], multiplier * ahead.errors[number])
            selections = self._counted_selections(lists)
            size = float(np.mean([len(selection.rows) for selection in selections]))
            candidate = Candidate(
                threshold=lists.threshold,
                size=size,
                largest=max(len(selection.rows) for selection in selections),
                fits=all(selection.eligible <= self.policy.cap for selection in selections) or lists.threshold is None,
                precision=self._precision(lists.rows, lists.places),
                gain=gain,
                contacts=round(size * self.policy.contact_share, 9),
                advantage=advantage,
            )
            if lists.threshold is None:
                candidate = replace(candidate, precision=Estimate(reason=Reason.NOBODY_CONTACTED))
            candidates.append(candidate)
        return candidates

    def by_batch(self, lists: Lists) -> tuple[BatchAtThreshold, ...]:
        """The figures of each counted batch's list."""
        batches = []
        for number, selection in enumerate(self._counted_selections(lists)):
            inside = (lists.rows >= self._starts[number]) & (lists.rows < self._starts[number + 1])
            rows, places = lists.rows[inside], lists.places[inside]
            gain = Estimate(reason=Reason.NO_HOLDOUT)
            if self._is_known(rows):
                total = totals(np.array([places * self._gains[rows]]), np.array([places * self._swings[rows]]))
                gain = _around(total.values[0], Z95 * total.errors[0])
            figures = BatchAtThreshold(
                batch_date=self.counted[number],
                size=len(selection.rows),
                precision=self._precision(rows, places),
                gain=gain,
                contacts=round(len(selection.rows) * self.policy.contact_share, 9),
            )
            batches.append(figures)
        return tuple(batches)

    def last_list(self, lists: Lists) -> tuple[Batch, Ints]:
        """The newest batch, and the rows of its list."""
        return self._batches[self.counted[-1]], self._counted_selections(lists)[-1].rows

    def _top_threshold(self) -> float:
        """A general threshold that next to nobody reaches."""
        if all(batch.score_is == "probability" for batch in self._batches.values()):
            return 1.0
        highest = float(np.concatenate([batch.scores for batch in self._batches.values()]).max())
        return highest + max(1.0, abs(highest))

    def _counted_selections(self, lists: Lists) -> list[Selection]:
        by_date = dict(zip(self._batches, lists.selections, strict=True))
        return [by_date[day] for day in self.counted]

    def _is_known(self, rows: Ints) -> bool:
        """Whether the gain of listing these rows can be told: there are none, or one of them carries weight."""
        return not len(rows) or bool(self._weights[rows].any())

    def _precision(self, rows: Ints, places: Floats) -> Estimate:
        """The precision that the gain rests on, with the width of Wilson's interval."""
        empty = Reason.NO_HOLDOUT if len(rows) else Reason.NOBODY_THIS_HIGH
        plain = rate(self._churned[rows], self._weights[rows] * places, empty, customers=self._keys[rows])
        if plain.value is None:
            return plain
        shift = float(np.average(self._churn[rows], weights=places)) - plain.value
        return plain.through(lambda share: min(1.0, max(0.0, round(share + shift, 12))))

    def _listed_scores(self, lists: Lists) -> Floats:
        """The scores of all who were listed under the general threshold, in any played batch."""
        scores = []
        for batch, selection in zip(self._batches.values(), lists.selections, strict=True):
            general = np.isnan(own_thresholds(batch, self.policy.thresholds)[selection.rows])
            scores.append(batch.scores[selection.rows[general]])
        return np.concatenate(scores)

    def _in_fewest_digits(self, lists: Lists) -> Lists:
        """The same lists under the threshold with the fewest digits; of several, the highest."""
        scores = self._listed_scores(lists)
        lowest = float(scores.min()) if len(scores) else self._top_threshold()
        for digits in range(1, 18):
            threshold = rounded_down(lowest, digits)
            if threshold >= (lists.threshold or 0):  # it keeps all who were listed, and adds nobody
                return replace(lists, threshold=threshold)
            if self.lists(threshold).same_as(lists):
                return replace(lists, threshold=threshold)
        return lists


def _within_reach(batch: Batch, policy: ListPolicy, *, depth: int) -> Ints:
    """The rows that some threshold could list, in key order.

    A row is out of reach if `depth` others rank before it and pass every threshold that it does: they fill the
    cooldown and the cap.
    """
    merits = merits_of(batch, replace(policy, threshold=-np.inf))
    rows = np.flatnonzero(merits.qualifies if batch.barred is None else merits.qualifies & ~batch.barred)
    order = np.where(np.isnan(own_thresholds(batch, policy.thresholds)), -batch.scores, -np.inf)[rows]
    if len(rows) > depth:  # the first `depth` alone put most rows out of reach, and those need no sorting
        first, priority = order <= np.partition(order, depth - 1)[depth - 1], merits.priority[rows]
        possible = priority >= priority[first].min()
        rows, order = rows[possible], order[possible]
    rows = rows[np.argsort(order)]
    kept, start = rows[:depth], depth
    while start < len(rows):
        bar = np.partition(merits.priority[kept], -depth)[-depth]
        block = rows[start : 2 * start]
        kept, start = np.concatenate([kept, block[merits.priority[block] >= bar]]), 2 * start
    return np.sort(kept)


def rounded_down(score: float, digits: int) -> float:
    """To that many significant digits."""
    return float(Context(prec=digits, rounding=ROUND_FLOOR).plus(Decimal(repr(score))))


def _around(value: float, half: float) -> Estimate:
    value, low, high = (round(float(figure), 6) + 0.0 for figure in (value, value - half, value + half))
    return Estimate(value, low, high)
