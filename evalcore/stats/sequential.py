"""Two-arm contrasts whose 95% intervals hold however often one looks.

They are asymptotic confidence sequences (Waudby-Smith et al. 2024): the usual error times a multiplier that grows
slowly with the sample, in place of 1.96. Where a function takes `family`, that many intervals share the 5%, so that
all of them hold at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, log, sqrt

import numpy as np

from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

FEWEST = 30  # in each arm, before the normal approximation is trusted. `Reason.SMALL_ARM` names the number
_ALPHA = 0.05
_TIGHTEST_AT = 1500  # customers: about a quarter of a year of full lists
_RHO_SQUARED = (-2 * log(_ALPHA) + log(1 - 2 * log(_ALPHA))) / _TIGHTEST_AT


@dataclass(frozen=True)
class Stratum:
    """Customers randomised at one ratio."""

    control: int
    control_events: int
    treated: int
    treated_events: int

    @property
    def usable(self) -> bool:
        """Whether both arms are large enough for an interval."""
        return min(self.control, self.treated) >= FEWEST


@dataclass(frozen=True)
class Trial:
    """One row for each randomised customer."""

    control: Bools
    share: Floats  # the chance of being a control. Customers with the same share are one stratum

    def strata(self, events: Bools, rows: Bools) -> list[Stratum]:
        """The counts of those strata of `rows` that are usable."""
        return [
            Stratum(_count(control), _count(events & control), _count(treated), _count(events & treated))
            for control, treated in self.cells(rows)
        ]

    def cells(self, rows: Bools) -> list[tuple[Bools, Bools]]:
        """The control rows and the treated rows of each stratum of `rows` that is usable."""
        cells = []
        for all_control, all_treated in self._all_cells:
            control, treated = rows & all_control, rows & all_treated
            if min(_count(control), _count(treated)) >= FEWEST:
                cells.append((control, treated))
        return cells

    @cached_property
    def _all_cells(self) -> list[tuple[Bools, Bools]]:
        strata = [self.share == share for share in np.unique(self.share)]
        return [(members & self.control, members & ~self.control) for members in strata]


@dataclass(frozen=True)
class _Arm:
    """One arm's event rate over all strata, and that rate's variance."""

    rate: float
    variance: float
    steadied: float  # Agresti and Caffo's rate, which is never 0 or 1


def multiplier(customers: float, family: int = 1) -> float:
    """What stands in for 1.96 once this many customers have been seen."""
    information = customers * _RHO_SQUARED
    return sqrt(2 * (information + 1) / information * log(sqrt(information + 1) * family / _ALPHA))


def risk_difference(strata: Sequence[Stratum], family: int = 1) -> Estimate:
    """Control rate minus treated rate. It is undefined with no stratum."""
    if not strata:
        return Estimate(reason=Reason.SMALL_ARM)
    control, treated = _arms(strata)
    customers = _customers(strata)
    value = control.rate - treated.rate
    half = multiplier(customers, family) * sqrt(control.variance + treated.variance)
    return Estimate(value, max(-1.0, value - half), min(1.0, value + half), denominator=customers)


def upper_bound(difference: Estimate, family: int) -> float:
    """The upper end that a defined `risk_difference` would have as one of `family` intervals."""
    assert difference.value is not None and difference.high is not None and difference.denominator is not None
    widening = multiplier(difference.denominator, family) / multiplier(difference.denominator)
    return difference.value + widening * (difference.high - difference.value)


def gap_between(first: Sequence[Stratum], second: Sequence[Stratum], family: int = 1) -> Estimate:
    """The risk difference of one set of customers, minus that of another set with no customer in common."""
    if not first or not second:
        return Estimate(reason=Reason.SMALL_ARM)
    value = variance = 0.0
    for sign, strata in ((1, first), (-1, second)):
        control, treated = _arms(strata)
        value += sign * (control.rate - treated.rate)
        variance += control.variance + treated.variance
    customers = _customers([*first, *second])
    half = multiplier(customers, family) * sqrt(variance)
    return Estimate(value, value - half, value + half, denominator=customers)


def relative_gap_between(first: Sequence[Stratum], second: Sequence[Stratum], family: int = 1) -> Estimate:
    """Like `gap_between`, for the log of control rate / treated rate. It is 0 where both prevent the same share."""
    if not first or not second:
        return Estimate(reason=Reason.SMALL_ARM)
    value = variance = 0.0
    for sign, strata in ((1, first), (-1, second)):
        control, treated = _arms(strata)
        value += sign * log(control.steadied / treated.steadied)
        variance += control.variance / control.steadied**2 + treated.variance / treated.steadied**2
    customers = _customers([*first, *second])
    half = multiplier(customers, family) * sqrt(variance)
    return Estimate(value, value - half, value + half, denominator=customers)


def mean_difference(trial: Trial, amounts: Floats, rows: Bools, *, step: float, family: int = 1) -> Estimate:
    """The controls' mean amount minus that of the treated, among `rows`.

    `step` is what one event adds to an amount. Each arm's variance is taken with two more customers, one with an event
    and one without, so that an arm with no event does not look certain.
    """
    cells = trial.cells(rows)
    if not cells:
        return Estimate(reason=Reason.SMALL_ARM)
    sizes = [(_count(control), _count(treated)) for control, treated in cells]
    value = variance = 0.0
    for weight, arms in zip(_weights(sizes), cells, strict=True):
        for sign, arm in zip((1, -1), arms, strict=True):
            seen = amounts[arm]
            steadied = np.append(seen, [seen.min(), seen.min() + step])
            value += sign * weight * float(seen.mean())
            variance += weight**2 * float(steadied.var()) / len(seen)
    customers = sum(map(sum, sizes))
    half = multiplier(customers, family) * sqrt(variance)
    return Estimate(value, value - half, value + half, denominator=customers)


def arm_rates(strata: Sequence[Stratum]) -> tuple[float, float]:
    """The control rate and the treated rate, whose difference is `risk_difference`."""
    control, treated = _arms(strata)
    return control.rate, treated.rate


def share_prevented(strata: Sequence[Stratum]) -> Estimate:
    """1 − treated rate / control rate."""
    control, treated = _arms(strata)
    customers = _customers(strata)
    if not control.rate or not treated.rate:
        return Estimate(reason=Reason.ARM_WITHOUT_EVENT, denominator=customers)
    relative = treated.rate / control.rate
    half = multiplier(customers) * sqrt(control.variance / control.rate**2 + treated.variance / treated.rate**2)
    return Estimate(1 - relative, 1 - relative * exp(half), 1 - relative * exp(-half), denominator=customers)


def _count(rows: Bools) -> int:
    return int(np.count_nonzero(rows))


def _customers(strata: Sequence[Stratum]) -> int:
    return sum(stratum.control + stratum.treated for stratum in strata)


def _weights(sizes: Sequence[tuple[int, int]]) -> list[float]:
    """Mantel-Haenszel weights, adding up to 1, for strata with arms of these sizes."""
    weights = [control * treated / (control + treated) for control, treated in sizes]
    return [weight / sum(weights) for weight in weights]


def _arms(strata: Sequence[Stratum]) -> tuple[_Arm, _Arm]:
    """The control arm and the treated one, with Mantel-Haenszel weights so that a changed ratio confounds nothing."""
    weights = _weights([(stratum.control, stratum.treated) for stratum in strata])

    def arm(cells: list[tuple[int, int]]) -> _Arm:
        rate = variance = steadied_rate = 0.0
        for weight, (events, size) in zip(weights, cells, strict=True):
            steadied = (events + 1) / (size + 2)
            steadied_rate += weight * steadied
            rate += weight * events / size
            variance += weight**2 * steadied * (1 - steadied) / size
        return _Arm(rate, variance, steadied_rate)

    control = arm([(stratum.control_events, stratum.control) for stratum in strata])
    treated = arm([(stratum.treated_events, stratum.treated) for stratum in strata])
    return control, treated
