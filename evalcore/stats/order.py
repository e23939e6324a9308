"""The order of many 64-bit keys. A plain sort is several times as fast as `argsort`, so that is what finds it."""

import numpy as np
from numpy.typing import NDArray

from evalcore.stats.arrays import Keys

Rows = NDArray[np.uint32]


def distinct(keys: Keys) -> Keys:
    """The same as `np.unique`, which is many times slower."""
    keys = np.sort(keys)
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys.compress(first)


def rough_order(keys: Keys) -> Rows:
    """The rows in the order of their keys' first bits, and else in their own. `keys` becomes those bits, sorted.

    Each row's number takes the place of the last bits of its key, and so comes through the sort with it.
    """
    row_bits = np.uint64((1 << len(keys).bit_length()) - 1)
    order = np.arange(len(keys), dtype=np.uint32)
    keys &= ~row_bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, row_bits, out=order, casting="unsafe")
    keys &= ~row_bits
    return order


def key_order(keys: Keys) -> Rows:
    """The rows in the order of their keys, as from a stable `argsort`. It is quick if few share their first bits."""
    first_bits = keys.copy()
    order = rough_order(first_bits)
    tied = np.flatnonzero(first_bits[1:] == first_bits[:-1])
    places = np.union1d(tied, tied + 1)
    order[places] = order[places][np.argsort(keys[order[places]], kind="stable")]
    return order
