from math import inf, nan

import numpy as np
import pandas as pd
import pytest

from evalcore.rules.records.facts import fact


@pytest.fixture
def spend(deliver):
    """The cells as read, in the order given, and what was unreadable."""

    def read(*cells, **keys):
        rows = "".join(f"{row:03};1;{cell};pro\n" for row, cell in enumerate(cells))
        delivery = deliver("customer_id;score;spend;plan\n" + rows, **keys)
        return delivery.batch.numeric["spend"][np.argsort(delivery.batch.ids.to_pylist())], delivery.unreadable

    return read


@pytest.mark.parametrize(
    ("cells", "keys", "numbers"),
    [
        ([" 1.5 ", "1E3", "+2", "inf", "-Infinity"], {}, [1.5, 1000, 2, inf, -inf]),
        (["", " ", "n/a", "NA", "#N/A", "NULL", "-", "1"], {}, [nan] * 7 + [1]),
        (["１２．５", "−3", "(4.5)", "6-", "$7", "8 €", "14.3%", "'9"], {}, [12.5, -3, -4.5, -6, 7, 8, 0.143, 9]),
        (["1,234", "0.5", "$1,234,567.25", "12,34,567"], {}, [1234, 0.5, 1234567.25, 1234567]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1,234", "1.234", "1.234,5", "1\xa0234\xa0567,5"], {"decimal": ","}, [1.234, 1234, 1234.5, 1234567.5]),
        (["R$ 1.890,00", "US$5", "7.700円"], {"decimal": ","}, [1890, 5, 7700]),
        (["7", ".", " . "], {}, [7, nan, nan]),
        (["SIM", "NÃO", "Да"], {}, [1, 0, 1]),
        (["Yes", "no", "", "TRUE", "否", "1"], {}, [1, 0, nan, 1, 0, 1]),
    ],
)
def test_numbers_are_read_as_people_write_them(spend, cells, keys, numbers):
    values, unreadable = spend(*cells, **keys)
    np.testing.assert_array_equal(values, numbers)
    assert unreadable == ()


@pytest.mark.parametrize(
    ("cell", "keys", "cause"),
    [
        ("1,234", {}, fact("unreadable.comma_or_thousands", section="batches")),
        ("0,125", {"decimal": "."}, fact("unreadable.comma", section="batches")),
        ("0.5", {"decimal": ","}, fact("unreadable.point", section="batches")),
        ("#DIV/0!", {}, fact("unreadable.number_error")),
        ("about 3", {}, fact("unreadable.not_a_number")),
        ("Y", {}, fact("unreadable.not_a_number")),
        ("3 4", {}, fact("unreadable.not_a_number")),
    ],
)
def test_a_cell_in_doubt_is_counted_with_its_line_and_remedy_and_never_guessed(spend, cell, keys, cause):
    values, (fault,) = spend("7", cell, cell, **keys)
    np.testing.assert_array_equal(values, [7, nan, nan])
    assert (fault.column, fault.count) == ("spend", 2)
    place = fact("place.line", number=3, origin="scores.csv")
    assert fault.explanation == fact("unreadable", place=place, cause=cause)


def test_yes_is_not_a_score(deliver):
    assert [fault.column for fault in deliver("customer_id,score\na,yes\n").unreadable] == ["score"]


@pytest.mark.parametrize(
    "content",
    [[["customer_id", "score"], ["a", 0.125]], pd.DataFrame({"customer_id": ["a"], "score": np.float32(0.125)})],
)
def test_a_declared_decimal_comma_leaves_real_numbers_alone(deliver, content):
    assert deliver(content, decimal=",").batch.scores.tolist() == [0.125]
