"""What became of a list's customers, as arrays and as the bytes that its scorecard keeps.

Every command loads every scorecard, and most judge only the newest few. So the rows stay packed until they are needed.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evalcore.rules.records.scorecards import ListOutcomes
from evalcore.stats.arrays import Bools, Floats, Keys


@dataclass(frozen=True, kw_only=True)
class ListedRows:
    """The listed rows that carry weight, in key order."""

    keys: Keys
    weights: Floats
    churned: Bools
    terms: Mapping[str, Floats]  # of each term that is a column; NaN where it is not known


def packed(rows: ListedRows) -> ListOutcomes:
    """The rows as a scorecard keeps them: one column after the other, little-endian and compressed."""
    numbers = np.array([rows.weights, *rows.terms.values()], "<f8")
    columns = rows.keys.astype("<u8").tobytes() + numbers.tobytes() + rows.churned.tobytes()
    return ListOutcomes(len(rows.keys), tuple(rows.terms), zlib.compress(columns, level=1))


def unpacked(outcomes: ListOutcomes) -> ListedRows:
    """The rows that `packed` was given."""
    columns, size, number_columns = zlib.decompress(outcomes.packed), outcomes.rows, 1 + len(outcomes.terms)
    keys = np.frombuffer(columns, "<u8", count=size)
    numbers = np.frombuffer(columns, "<f8", count=size * number_columns, offset=keys.nbytes)
    churned = np.frombuffer(columns, bool, count=size, offset=keys.nbytes + numbers.nbytes)
    weights, *terms = numbers.reshape(number_columns, size)
    return ListedRows(keys=keys, weights=weights, churned=churned, terms=dict(zip(outcomes.terms, terms, strict=True)))
