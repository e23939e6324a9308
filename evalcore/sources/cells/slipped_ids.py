"""Finds customer ids that shifted columns have put among a batch's categories.

Pages and messages quote categories, so such an id must be dropped before it reaches them.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.batch import Categories, customer_keys
from evalcore.sources.cells.text import mask
from evalcore.stats.arrays import Bools, Ints, Keys

_RARE = 2  # a label in this many rows or fewer may be an id, since categories recur
_NO_ACCIDENT = 10  # this many labels that look like ids are not chance
_SHORT_NUMBER = 3  # a number of up to this many digits is as likely a code as an id
_NEARLY_ALL = 0.8
_UNLIKE_A_CATEGORY = r"@|\pL.*\d.*\d.*\d|\d.*\d.*\d.*\pL"


@dataclass(frozen=True)
class Customers:
    """What a batch's rows say about its ids. The rows are in key order."""

    keys: Keys
    unidentified: Bools  # the id is blank or repeats another row's
    unscored: Bools  # the score is no probability


def slipped_labels(column: Categories, customers: Customers) -> Bools:
    """Which of a column's labels are taken for customer ids.

    An id has been copied if the id column has it too, and moved if it stands alone in a row that is broken. Codes can
    be spelt like ids, as tiers 1 to 3 are beside customers 1 to 5,000, but codes recur and ids do not.
    """
    if not column.labels:
        return np.zeros(0, bool)
    labels = pa.array(column.labels, pa.large_string())
    label_keys = customer_keys(labels)
    counts = column.counts()
    rare = counts <= _RARE
    number = mask(pc.ascii_is_decimal(labels))
    nearest = np.searchsorted(customers.keys, label_keys).clip(max=len(customers.keys) - 1)
    copied = customers.keys[nearest] == label_keys
    coded = mask(pc.match_substring_regex(labels, r"[\d@]"))
    lengths = pc.binary_length(labels).to_numpy()

    moved = np.zeros(len(labels), bool)
    own = np.zeros(len(labels), bool)  # the label is the id of its own row
    if rare.any():
        row = _row_of_each_label(column)
        swapped = np.isin(customers.keys[row], label_keys[counts > 1])  # the id column holds one of the categories
        broken = customers.unidentified[row] | swapped | (customers.unscored[row] & coded)
        moved = (counts == 1) & broken
        own = rare & (customers.keys[row] == label_keys)

    slipped = _numbers_that_are_ids(np.where(number, lengths, 0), counts, number & rare & (copied | moved))
    suspect = ~number & (moved | (copied & rare))
    recurring_copies = copied & ~rare & ~number
    if recurring_copies.any():  # compiling this pattern takes longer than reading a small column
        suspect |= recurring_copies & mask(pc.match_substring_regex(labels, _UNLIKE_A_CATEGORY))
    shared_codes = recurring_copies & coded  # stores S001 to S050, beside customers S001 to S999
    if np.count_nonzero(shared_codes) > 1:
        suspect &= ~np.isin(lengths, lengths[shared_codes])
    slipped |= suspect
    if np.count_nonzero(own) >= _NO_ACCIDENT:
        slipped |= own
    return slipped


def _row_of_each_label(column: Categories) -> Ints:
    """For each label, one row that has it."""
    rows = np.zeros(len(column.labels) + 1, np.intp)  # the last takes the blanks, whose code is -1
    rows[column.codes] = np.arange(len(column.codes))
    return rows[:-1]


def _numbers_that_are_ids(digits: Ints, counts: Ints, suspect: Bools) -> Bools:
    """The suspect numbers, where nearly all of the column's numbers that are as long are suspect and occur once.

    `digits` is 0 for a label that is no number.
    """
    lengths = np.where(digits > 0, np.maximum(digits, _SHORT_NUMBER), 0)
    ids = np.zeros(len(digits), bool)
    for length in np.unique(lengths[suspect]):
        as_long = lengths >= length
        fewest = _NO_ACCIDENT if length == _SHORT_NUMBER else 1
        single_suspects = np.count_nonzero(as_long & suspect & (counts == 1))
        if single_suspects >= max(fewest, _NEARLY_ALL * np.count_nonzero(as_long)):
            ids |= suspect & as_long
    return ids


def without_labels(column: Categories, dropped: Bools) -> Categories:
    """The column with a blank in place of each of the `dropped` labels."""
    if not dropped.any():
        return column
    new_codes = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1).astype(np.int32)
    return Categories(tuple(compress(column.labels, ~dropped)), new_codes[column.codes])
