"""The one list builder: for a check, and for `threshold`, `replay` and `compare`, which play it through batches."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from math import sqrt

import numpy as np

from evalcore.config.contact import GroupThresholds
from evalcore.config.economics import EconomicsSection
from evalcore.config.schema import Config
from evalcore.rules.batch import NOBODY, Batch, among
from evalcore.rules.contact.holdout import draw
from evalcore.rules.contact.stakes import chance_of_churn, stakes_of
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.reasons import Reason


@dataclass(frozen=True, kw_only=True)
class ListPolicy:
    """All the settings that decide who is listed and contacted."""

    threshold: float
    thresholds: GroupThresholds | None = None
    cap: int
    cooldown_days: int
    holdout_share: float
    economics: EconomicsSection

    @property
    def contact_share(self) -> float:
        """The share of a list that is contacted in the long run. The rest are holdouts, who cost and save nothing."""
        return 1 - self.holdout_share

    @property
    def columns(self) -> list[str]:
        """The batch columns that building a list reads, beside the score and the exclusions."""
        groups = [self.thresholds.column] if self.thresholds else []
        return [*self.economics.columns.values(), *groups]

    def applies_to(self, batch: Batch) -> bool:
        """Whether a stored batch holds what this policy reads. It may date from before the config named a column."""
        if self.thresholds and self.thresholds.column not in batch.categorical:
            return False
        if not self.economics.columns:
            return True
        return batch.score_is != "rank" and bool(stakes_of(batch, self.economics).known.any())


@dataclass(frozen=True)
class Selection:
    """A list, and the counts of those who are not on it. Each customer is counted under the first reason only."""

    rows: Ints  # best first
    tied: Ints  # where the cap cut the list: the eligible rows that tie for its last place, listed or not
    eligible: int  # customers who qualify, and are neither excluded nor in the cooldown
    cooling: int  # they qualify, but are inside the cooldown
    barred: int = 0  # they qualify, but are excluded from contact
    unprofitable: int = 0  # at or above their threshold, but their own expected gain is not positive
    unpriced: int = 0  # at or above their threshold, but with no usable cost, save rate or value
    listed_under_threshold: int = 0  # of a submitted list
    listed_in_cooldown: int = 0


@dataclass(frozen=True)
class Merits:
    """What a policy makes of each row of a batch, before exclusions, the cooldown and the cap."""

    thresholds: Floats  # the lowest score at which the row may be listed
    above: Bools  # it has a valid score at or above that
    priced: Bools  # its cost, save rate and value are known
    pays: Bools  # its expected gain is positive; true of every row unless a term is a column
    priority: Floats  # the highest is listed first: the expected gain if a term is a column, or else the score

    @property
    def qualifies(self) -> Bools:
        """Which rows may be listed, unless they are excluded or in the cooldown."""
        return self.above & self.pays


def policy_of(config: Config, threshold: float | None = None) -> ListPolicy:
    """The config's policy. Give `threshold` to build a list, since an approval's may outrank the config's."""
    contact = config.contact
    return ListPolicy(
        threshold=contact.threshold if threshold is None else threshold,
        thresholds=contact.thresholds,
        cap=contact.cap,
        cooldown_days=contact.cooldown_days,
        holdout_share=contact.holdout_share,
        economics=config.economics,
    )


def as_keys(keys: Collection[int]) -> Keys:
    """Customers' keys as an array."""
    return np.fromiter(keys, np.uint64, len(keys))


def best_first(values: Floats, keys: Keys, candidates: Bools, places: int, batch_date: date) -> Ints:
    """The best `places` candidates. Ties break on a hash of the batch date and the customer, which knows no label."""
    rows = np.flatnonzero(candidates)
    if len(rows) > places > 0:
        rows = rows[values[rows] >= np.partition(values[rows], -places)[-places]]
    return rows[np.lexsort((draw(keys[rows], f"tie {batch_date}"), -values[rows]))][:places]


def own_thresholds(batch: Batch, groups: GroupThresholds | None, others: float = np.nan) -> Floats:
    """The threshold of each row whose group has its own, and `others` for the rest."""
    if groups is None or groups.column not in batch.categorical:
        return np.broadcast_to(others, len(batch))
    column = batch.categorical[groups.column]
    by_code = np.array([*(groups.values.get(label, others) for label in column.labels), others])  # a blank's is -1
    return by_code[column.codes]


def merits_of(batch: Batch, policy: ListPolicy) -> Merits:
    """Each row's threshold, whether it qualifies, and its place in the order."""
    thresholds = own_thresholds(batch, policy.thresholds, float(policy.threshold))
    valid = batch.valid_scores
    above = valid & (batch.scores >= thresholds)
    if not policy.economics.columns:
        everybody = np.ones(len(batch), bool)
        priority = batch.scores if valid.all() else np.where(valid, batch.scores, -np.inf)
        return Merits(thresholds, above, everybody, everybody, priority)
    stakes = stakes_of(batch, policy.economics)
    gains = stakes.expected_gains(chance_of_churn(batch))
    pays = gains > 1e-12 * stakes.cost  # rounding does not make a gain of zero positive
    return Merits(thresholds, above, stakes.known, pays, np.where(np.isnan(gains), -np.inf, gains))


def build_list(
    batch: Batch, batch_date: date, policy: ListPolicy, *, cooling: Keys = NOBODY, barred: Keys = NOBODY
) -> Selection:
    """The best eligible customers up to the cap. A submitted list is never trimmed: what is wrong with it is counted.

    `cooling` are in the cooldown. `barred` are excluded from contact, beside those whom the batch itself marks.
    """
    merits = merits_of(batch, policy)
    qualifies, resting, excluded = merits.qualifies, among(batch.keys, cooling), among(batch.keys, barred)
    if batch.barred is not None:
        excluded |= batch.barred
    eligible = qualifies & ~excluded & ~resting
    tied = np.empty(0, np.intp)
    if batch.listed is None:
        rows = best_first(merits.priority, batch.keys, eligible, policy.cap, batch_date)
        if eligible.sum() > len(rows) > 0:
            tied = np.flatnonzero(eligible & (merits.priority == merits.priority[rows[-1]]))
    else:
        rows = best_first(merits.priority, batch.keys, batch.listed, len(batch), batch_date)
    return Selection(
        rows,
        tied=tied,
        eligible=int(eligible.sum()),
        cooling=int((qualifies & ~excluded & resting).sum()),
        barred=int((qualifies & excluded).sum()),
        unprofitable=int((merits.above & merits.priced & ~merits.pays).sum()),
        unpriced=int((merits.above & ~merits.priced).sum()),
        listed_under_threshold=int((~merits.above[rows]).sum()),
        listed_in_cooldown=int(resting[rows].sum()),
    )


def in_cooldown(lists: Mapping[date, Keys], batch_date: date, days: int) -> Keys:
    """The customers of those `lists` that went out fewer than `days` days before `batch_date`."""
    return np.concatenate([NOBODY, *(keys for day, keys in lists.items() if 0 < (batch_date - day).days < days)])


def play(
    batches: Iterable[tuple[date, Batch]], policy: ListPolicy, *, earlier: Mapping[date, Keys] | None = None
) -> Iterator[Selection]:
    """Each batch's list, oldest first, if every list had gone out on its date and so started a cooldown.

    `earlier` holds lists from before the first batch, by the day on which they went out. Without them the first lists
    meet an empty cooldown and are too good, so play some batches more than you count.
    """
    lists = dict(earlier or {})
    for batch_date, batch in batches:
        cooling = in_cooldown(lists, batch_date, policy.cooldown_days)
        selection = build_list(replace(batch, listed=None), batch_date, policy, cooling=cooling)
        lists[batch_date] = batch.keys[selection.rows]
        yield selection


def expected_precision(scores: Floats) -> Estimate:
    """The precision that a list should reach if its scores are calibrated, and the range that chance allows."""
    if not len(scores):
        return Estimate(reason=Reason.EMPTY_LIST, denominator=0)
    value, half = float(scores.mean()), Z95 * sqrt((scores * (1 - scores)).sum()) / len(scores)
    return Estimate(value, max(0.0, value - half), min(1.0, value + half), denominator=len(scores))
