"""Two-arm contrasts whose 95% intervals hold however often one looks.

They are asymptotic confidence sequences (Waudby-Smith et al. 2024): the usual error times a multiplier that grows
slowly with the sample, in place of 1.96.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt

from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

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


@dataclass(frozen=True)
class _Arm:
    """One arm's event rate over all strata, and that rate's variance."""

    rate: float
    variance: float


def multiplier(customers: float) -> float:
    """What stands in for 1.96 once this many customers have been seen."""
    information = customers * _RHO_SQUARED
    return sqrt(2 * (information + 1) / information * log(sqrt(information + 1) / _ALPHA))


def risk_difference(strata: Sequence[Stratum]) -> Estimate:
    """Control rate minus treated rate."""
    control, treated = _arms(strata)
    customers = _customers(strata)
    value = control.rate - treated.rate
    half = multiplier(customers) * sqrt(control.variance + treated.variance)
    return Estimate(value, max(-1.0, value - half), min(1.0, value + half), denominator=customers)


def share_prevented(strata: Sequence[Stratum]) -> Estimate:
    """1 − treated rate / control rate."""
    control, treated = _arms(strata)
    customers = _customers(strata)
    if not control.rate or not treated.rate:
        return Estimate(reason=Reason.ARM_WITHOUT_EVENT, denominator=customers)
    relative = treated.rate / control.rate
    half = multiplier(customers) * sqrt(control.variance / control.rate**2 + treated.variance / treated.rate**2)
    return Estimate(1 - relative, 1 - relative * exp(half), 1 - relative * exp(-half), denominator=customers)


def _customers(strata: Sequence[Stratum]) -> int:
    return sum(stratum.control + stratum.treated for stratum in strata)


def _arms(strata: Sequence[Stratum]) -> tuple[_Arm, _Arm]:
    """The control arm and the treated one, with Mantel-Haenszel weights so that a changed ratio confounds nothing."""
    weights = [stratum.control * stratum.treated / (stratum.control + stratum.treated) for stratum in strata]

    def arm(cells: list[tuple[int, int]]) -> _Arm:
        rate = variance = 0.0
        for weight, (events, size) in zip(weights, cells, strict=True):
            share = weight / sum(weights)
            steadied = (events + 1) / (size + 2)  # Agresti and Caffo's rate, which is never 0 or 1
            rate += share * events / size
            variance += share**2 * steadied * (1 - steadied) / size
        return _Arm(rate, variance)

    control = arm([(stratum.control_events, stratum.control) for stratum in strata])
    treated = arm([(stratum.treated_events, stratum.treated) for stratum in strata])
    return control, treated
