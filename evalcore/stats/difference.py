"""What a paired comparison of two models gives."""

from dataclasses import dataclass

from evalcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Difference(Estimate):
    """Challenger minus champion, with its 95% percentile interval. For Brier, below zero favours the challenger."""

    share_positive: float | None = None  # of the defined resamples, those with a difference above zero
    resamples: int = 0
    undefined: int = 0  # resamples in which the metric does not exist, such as those that drew no churner


@dataclass(frozen=True)
class McNemar:
    """The customers on whom exactly one model's yes or no was right, and the exact two-sided p-value."""

    only_champion: int
    only_challenger: int
    customers: int
    p_value: float
