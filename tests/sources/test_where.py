import pandas as pd
import pytest

from evalcore.errors import SourceError
from evalcore.rules.batch import customer_keys

HEADER = "customer_id,occurred_at,is_cancel,kind\n"
LOG = HEADER + "A1,2026-09-07,1,Plan\nA2,never,0,plan\nA3,2026-09-08,1.0,addon\nA4,2026-09-09,TRUE,\n"


def keys(*ids):
    return customer_keys(list(ids)).tolist()


@pytest.mark.parametrize("value", [1, "1", "1.0", True, "true"])
def test_where_compares_values_as_categories_and_other_rows_are_not_judged(feed, value):
    assert feed(LOG, where={"is_cancel": [value]}).keys.tolist() == keys("A1", "A3", "A4")


def test_a_row_must_match_in_every_where_column_in_any_letter_case(feed):
    assert feed(LOG, where={"Is Cancel": [1], "kind": ["PLAN", ""]}).keys.tolist() == keys("A1", "A4")


def test_where_filters_a_typed_batch(deliver):
    frame = pd.DataFrame({"customer_id": ["A1", "A2", "A3"], "score": [0.1, 0.2, 0.3], "active": [True, None, False]})
    assert deliver(frame, where={"active": [True]}).batch.ids.to_pylist() == ["A1"]


def test_a_kept_row_is_reported_at_its_own_line(feed):
    with pytest.raises(SourceError, match="line 3 of"):
        feed(LOG, where={"kind": ["plan"]})


def test_a_missing_where_column_is_refused(feed):
    with pytest.raises(SourceError, match=r"no column 'cancel'.*labels\.where.*'is_cancel'"):
        feed(LOG, where={"cancel": [1]})


def test_a_where_that_keeps_no_row_is_not_an_empty_feed(feed):
    with pytest.raises(SourceError, match=r"labels\.where keeps none of the 4 rows.*'kind'"):
        feed(LOG, where={"kind": ["cancel"]})
    assert len(feed(HEADER, where={"kind": ["cancel"]}).keys) == 0


@pytest.mark.parametrize(("cell", "decimal"), [("１", "."), ("1.000000E+00", "."), ('"1,0"', ",")])
def test_a_number_matches_however_a_spreadsheet_wrote_it(feed, cell, decimal):
    text = f"{HEADER}A1,2026-09-07,{cell},\nA2,2026-09-08,01,\nA3,2026-09-09,10,\n"
    assert feed(text, where={"is_cancel": [1]}, decimal=decimal).keys.tolist() == keys("A1")
