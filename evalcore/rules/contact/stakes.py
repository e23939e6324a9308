"""What contacting each customer costs and could bring in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcore.config.economics import TERMS, Economics, EconomicsSection
from evalcore.rules.batch import Batch
from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.reasons import Reason


@dataclass(frozen=True)
class Stakes:
    """Each row's cost, save rate and value. NaN is a cell that is blank or out of range, or a column that is absent."""

    cost: Floats
    save_rate: Floats
    value: Floats

    @cached_property
    def worth(self) -> Floats:
        """What contacting the customer brings in if they would otherwise churn, before its cost."""
        return self.save_rate * self.value

    @cached_property
    def known(self) -> Bools:
        """Which rows have all three figures."""
        return np.isfinite(self.worth + self.cost)

    def take(self, rows: Ints | Bools) -> "Stakes":
        """The stakes of these rows."""
        return Stakes(self.cost[rows], self.save_rate[rows], self.value[rows])

    def expected_gains(self, chances: Floats) -> Floats:
        """The gain of contacting each customer, who churns with this chance."""
        return chances * self.worth - self.cost


def chance_of_churn(batch: Batch) -> Floats:
    """Each row's probability of churn by its score, or NaN where that is invalid or a rank."""
    chances = batch.chances
    return np.full(len(batch), np.nan) if chances is None else chances


def stakes_of(batch: Batch, economics: EconomicsSection) -> Stakes:
    """Each row's terms. A number in the config is every row's, and takes no memory.

    A batch that was stored before a column became a term may still hold it as a feature.
    """
    terms = {term: np.broadcast_to(float(number), len(batch)) for term, number in economics.numbers.items()}
    for term, column in economics.columns.items():
        values = batch.terms.get(term, batch.numeric.get(column))
        if values is None:
            values = np.full(len(batch), np.nan)
        highest = 1 if term == "save_rate" else np.finfo(np.float64).max
        terms[term] = np.where((values >= 0) & (values <= highest), values, np.nan)
    return Stakes(*(terms[term] for term in TERMS))


def expected_gain(stakes: Stakes, chances: Floats) -> Estimate:
    """The gain of contacting these customers if their chances of churn are right, and the range that luck allows."""
    if not len(chances):
        return Estimate(0.0, 0.0, 0.0, numerator=0, denominator=0)
    usable = stakes.known & np.isfinite(chances)
    if not usable.any():
        return Estimate(reason=Reason.NO_TERMS, denominator=0)
    scale = len(chances) / usable.sum()  # a submitted list may hold rows with no figure: they count as the others do
    stakes, chances = stakes.take(usable), chances[usable]
    value = stakes.expected_gains(chances).sum()
    half = Z95 * np.sqrt((stakes.worth**2 * chances * (1 - chances)).sum())
    low, high = max(value - half, -stakes.cost.sum()), min(value + half, (stakes.worth - stakes.cost).sum())
    value, low, high = (round(float(figure * scale), 9) for figure in (value, low, high))
    return Estimate(value, low, high, denominator=len(chances))


def measured_gain(stakes: Stakes, churned: Bools, weights: Floats, *, contacts: Floats | Bools, empty: str) -> Estimate:
    """The gain of a matured list. `contacts` says how much of a contact each of its rows stands for.

    The rows with weight show what share of the list's worth belongs to churners. That share is applied to the
    contacts, whose own labels contact has changed. With no such row the gain is undefined, and `empty` is the reason.
    """
    if not contacts.any():
        return Estimate(0.0, 0.0, 0.0, numerator=0, denominator=0)
    known = stakes.known
    if not contacts[known].any():
        return Estimate(reason=Reason.NO_TERMS, numerator=0, denominator=0)
    scale = contacts.sum() / contacts[known].sum()  # rows with no figure count as the others do
    stakes, contacts = stakes.take(known), contacts[known] * scale
    worth, cost = (stakes.worth * contacts).sum(), (stakes.cost * contacts).sum()
    at_stake = weights[known] * stakes.worth if worth else weights[known]
    return rate(churned[known], at_stake, empty).through(lambda share: round(worth * share - cost, 9))


def mean_terms(stakes: Stakes, chances: Floats, economics: EconomicsSection) -> Economics | None:
    """The three numbers that give these customers the same expected gain as their own figures do.

    Cost is paid for everybody, so its mean is plain. Only churners can be saved, so the save rate is weighted by the
    chance of churn, and the value by the chance of being saved. None if a column has no figure for any of them.
    """
    if not economics.columns:
        return economics.with_figures({})
    usable = stakes.known & np.isfinite(chances)
    if not usable.any():
        return None
    stakes, chances = stakes.take(usable), chances[usable]
    means = {
        "cost": float(stakes.cost.mean()),
        "save_rate": min(1.0, _weighted_mean(stakes.save_rate, chances)),
        "value": _weighted_mean(stakes.value, chances * stakes.save_rate),
    }
    return economics.with_figures(means)


def list_terms(batch: Batch, rows: Ints, economics: EconomicsSection) -> Economics | None:
    """The mean terms of the list with these `rows`, whose `break_even` is its floor.

    An empty list takes those of the customers whom it could pay to contact, or of everybody if there are none. So its
    break-even is 1 only where no customer can pay.
    """
    listed = batch.take(rows)
    of_list = mean_terms(stakes_of(listed, economics), chance_of_churn(listed), economics)
    if of_list:
        return of_list
    stakes = stakes_of(batch, economics)
    could_pay = stakes.worth > stakes.cost
    if could_pay.any():
        stakes = stakes.take(could_pay)
    return mean_terms(stakes, np.ones(len(stakes.cost)), economics)


def _weighted_mean(values: Floats, weights: Floats) -> float:
    return float(np.average(values, weights=weights if weights.any() else None))
