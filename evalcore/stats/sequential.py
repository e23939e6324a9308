"""Two-arm contrasts whose 95% intervals hold however often one looks.

They are asymptotic confidence sequences (Waudby-Smith et al. 2024): the usual error times a multiplier that grows
slowly with the sample, in place of 1.96.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt

from evalcore.stats.estimate import Estimate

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


def multiplier(customers: float) -> float:
    information = customers * _RHO_SQUARED
    return sqrt(2 * (information + 1) / information * log(sqrt(information + 1) / _ALPHA))


def risk_difference(strata: Sequence[Stratum]) -> Estimate:
    """Control rate minus treated rate."""
    (control, control_variance), (treated, treated_variance), customers = _arms(strata)
    value, half = control - treated, multiplier(customers) * sqrt(control_variance + treated_variance)
    return Estimate(value, max(-1.0, value - half), min(1.0, value + half), denominator=customers)


def share_prevented(strata: Sequence[Stratum]) -> Estimate:
    """1 − treated rate / control rate."""
    (control, control_variance), (treated, treated_variance), customers = _arms(strata)
    if not control or not treated:
        return Estimate(reason="an arm has no event", denominator=customers)
    relative = treated / control
    half = multiplier(customers) * sqrt(control_variance / control**2 + treated_variance / treated**2)
    return Estimate(1 - relative, 1 - relative * exp(half), 1 - relative * exp(-half), denominator=customers)


def _arms(strata: Sequence[Stratum]) -> tuple[tuple[float, float], tuple[float, float], int]:
    """Each arm's rate and variance, with Mantel-Haenszel weights so that a changed ratio confounds nothing."""
    weights = [s.control * s.treated / (s.control + s.treated) for s in strata]

    def arm(cells: list[tuple[int, int]]) -> tuple[float, float]:
        rate = variance = 0.0
        for weight, (events, size) in zip(weights, cells, strict=True):
            share, steadied = weight / sum(weights), (events + 1) / (size + 2)  # Agresti and Caffo's, never 0 or 1
            rate += share * events / size
            variance += share**2 * steadied * (1 - steadied) / size
        return rate, variance

    control = arm([(s.control_events, s.control) for s in strata])
    treated = arm([(s.treated_events, s.treated) for s in strata])
    return control, treated, sum(s.control + s.treated for s in strata)
