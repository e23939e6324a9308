"""The form that every reported number takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import floor, log10
from statistics import NormalDist
from typing import Annotated, Self

from evalcore.stats.reasons import StoredAsCode

Z95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, slots=True)  # a history holds dozens for each batch
class Estimate:
    """A value with its 95% interval, or the reason why it is undefined.

    `numerator` and `denominator` count the rows behind it. They are never weighted, so with a holdout their ratio
    need not equal `value`.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: Annotated[str, StoredAsCode()] | None = None  # a `Reason`, which is also its phrase
    numerator: int | None = None
    denominator: int | None = None

    def through(self, rising: Callable[[float], float]) -> Self:
        """The estimate of a non-decreasing function of this quantity."""

        def apply(number: float | None) -> float | None:
            return None if number is None else float(rising(number))

        return replace(self, value=apply(self.value), low=apply(self.low), high=apply(self.high))


def decimals_needed(*values: float) -> int:
    """How many decimals give the largest of `values` three significant digits. At most seven."""
    largest = max(map(abs, values))
    if not largest:
        return 0
    return min(7, max(0, 2 - floor(log10(largest))))
