import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcore.rules.batch import customer_keys


def by_pandas(texts):
    return pd.util.hash_array(np.array(texts, dtype=object), hash_key="churnwatch-key-1", categorize=False).tolist()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(max_size=40), max_size=30))
def test_keys_are_those_that_pandas_gives(texts):
    assert customer_keys(texts).tolist() == by_pandas(texts)


def test_a_long_slice_of_short_and_long_ids_has_the_same_keys():
    texts = [f"{number:0{number % 45}}" for number in range(70_000)]
    assert customer_keys(pa.array(texts)[3:]).tolist() == by_pandas(texts[3:])
