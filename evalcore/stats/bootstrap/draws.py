"""How often each customer is drawn in each resample, a block of resamples at a time."""

from functools import lru_cache
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TABLE = 1 << 16
_CELLS_AT_ONCE = 1 << 16
_MOST_DRAWS = 16  # of one customer from the table; the chance of more is far below the table's resolution


def block_size(customers: int) -> int:
    """Resamples in a block. It depends on nothing else, so that neither do the draws."""
    # Even, for the kernel's paired columns. A multiple of 32 would make its strides collide in the cache.
    if customers <= 1_000:
        return 200
    if customers <= 2_000_000:
        return 24
    return 8


def draw(customers: int, seed: int, block: int, dtype: type[np.floating[Any]]) -> NDArray[np.floating[Any]]:
    """Counts of shape (customers, block size). Each column is `customers` draws with replacement.

    Independent Poisson counts are multinomial given their total. So most draws come from Poisson counts, which take
    one table look-up for each customer, at a rate that leaves the total just short. The rest are drawn one by one.
    The table holds each probability to 1 part in 65,536.
    """
    rng, width = np.random.default_rng([seed, block]), block_size(customers)
    table = _poisson_table(customers, np.dtype(dtype).name)
    counts = np.empty((customers, width), dtype)
    cells = counts.reshape(-1)
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = cells[start : start + _CELLS_AT_ONCE]
        bits = rng.bit_generator.random_raw(len(part) // 4 + 1).astype("<u8", copy=False).view("<u2")
        table.take(bits[: len(part)], out=part, mode="wrap")
    short = customers - np.einsum("ij->j", counts).astype(np.intp)
    counts[:, short < 0] = 0  # the rare column that overshot is drawn one by one in full
    short[short < 0] = customers
    columns = np.repeat(np.arange(width), short)
    np.add.at(cells, rng.integers(customers, size=len(columns)) * width + columns, dtype(1))
    return counts


@lru_cache(maxsize=4)
def _poisson_table(customers: int, dtype: str) -> NDArray[np.floating[Any]]:
    rate = max(0.0, 1 - 3 / sqrt(customers) - 2e-4)  # three standard deviations short, and the table's rounding
    chances = np.exp(-rate) * np.cumprod(np.r_[1, rate / np.arange(1, _MOST_DRAWS)])
    edges = np.rint(np.cumsum(chances) * _TABLE).astype(np.intp)
    return np.repeat(np.arange(_MOST_DRAWS, dtype=dtype), np.diff(edges, prepend=0))
