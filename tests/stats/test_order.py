"""The quick orders of keys are those that NumPy's plain functions give."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalcore.stats.order import distinct, key_order, rough_order

KEYS = st.lists(st.integers(0, 40) | st.integers(2**64 - 40, 2**64 - 1) | st.integers(0, 2**64 - 1), max_size=60)


@given(KEYS)
def test_the_key_order_is_that_of_a_stable_sort(keys):
    assert key_order(np.array(keys, np.uint64)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(KEYS)
def test_the_rough_order_ignores_only_the_bits_that_number_the_rows(keys):
    first_bits = [key >> len(keys).bit_length() for key in keys]
    assert rough_order(np.array(keys, np.uint64)).tolist() == sorted(range(len(keys)), key=first_bits.__getitem__)


@given(KEYS)
def test_the_distinct_keys_are_sorted(keys):
    assert distinct(np.array(keys, np.uint64)).tolist() == sorted(set(keys))
