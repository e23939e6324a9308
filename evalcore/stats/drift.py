"""How far two distributions, or two rankings of the same customers, are apart."""

from math import atanh, sqrt, tanh

import numpy as np

from evalcore.stats.arrays import Floats
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.ranking import rank
from evalcore.stats.reasons import Reason

_Z_999 = 3.09


def psi(expected: Floats, actual: Floats, rows: int) -> float:
    """The population stability index of two sets of bin shares.

    Shares are floored at 0.1%, or half a row of the smaller sample: the index stays finite, and equal shares give 0.
    """
    floor = max(0.001, 0.5 / rows)
    expected, actual = np.maximum(expected, floor), np.maximum(actual, floor)
    return float(((actual - expected) * np.log(actual / expected)).sum())


def psi_by_chance(bins: int, rows: int, other_rows: int, z: float = _Z_999) -> float:
    """The PSI that two samples of one population exceed once in a thousand times (with `z` 0: half the time).

    PSI is then about chi-squared times (1/n + 1/m) (Yurdakul 2018); the quantile is Wilson and Hilferty's.
    """
    freedom = max(bins - 1, 1)
    spread = 2 / (9 * freedom)
    return freedom * (1 - spread + z * sqrt(spread)) ** 3 * (1 / rows + 1 / other_rows)


def rank_correlation(first: Floats, second: Floats) -> Estimate:
    """Spearman's correlation with mid-ranks, and a Fisher interval with Fieller's (1957) variance."""
    ranks = [_mid_ranks(values) - (len(values) + 1) / 2 for values in (first, second)]
    scale = sqrt((ranks[0] ** 2).sum() * (ranks[1] ** 2).sum())
    if len(first) < 4 or not scale:
        return Estimate(reason=Reason.CONSTANT_SCORES, denominator=len(first))
    value = float((ranks[0] * ranks[1]).sum() / scale)
    centre, half = atanh(value * (1 - 1e-12)), Z95 * sqrt(1.06 / (len(first) - 3))
    return Estimate(value, tanh(centre - half), tanh(centre + half), denominator=len(first))


def _mid_ranks(values: Floats) -> Floats:
    level = rank(values).level
    sizes = np.bincount(level).astype(np.float64)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[level]
