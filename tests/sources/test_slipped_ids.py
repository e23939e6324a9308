import numpy as np
import pandas as pd
import pytest

from evalcore.reports.text.sentences import say

ROWS = 300
STYLES = {
    "coded": [f"C-{1000 + row}" for row in range(ROWS)],
    "numbers": [str(48000 + 7 * row) for row in range(ROWS)],
    "names": [f"maria.{chr(97 + row // 26)}{chr(97 + row % 26)}" for row in range(ROWS)],
}
SHIFTED = {"one row": [17], "a few": [3, 17, 250], "half": list(range(150)), "all": list(range(ROWS))}


def clean(ids):
    plans = np.resize(["basic", "pro", "team"], len(ids))
    return pd.DataFrame({"customer_id": ids, "score": 0.5, "spend": 1.0, "plan": plans, "model": "v1"})


def quotable(delivery):
    facts = [*delivery.notes, *(fault.explanation for fault in delivery.unreadable)]
    return " ".join([*delivery.versions, *delivery.batch.categorical["plan"].labels, *map(say, facts)])


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("column", ["plan", "model"])
@pytest.mark.parametrize("how", ["own", "another's", "swapped", "moved"])
def test_an_id_in_a_category_or_the_version_is_never_kept(deliver, style, column, how):
    ids = np.array(STYLES[style])
    for rows in SHIFTED.values():
        frame = clean(ids)
        if how in ("swapped", "moved"):
            frame.loc[rows, "customer_id"] = frame.loc[rows, column] if how == "swapped" else ""
        frame.loc[rows, column] = np.roll(ids, 1 if how == "another's" else 0)[rows]
        delivery = deliver(frame.to_csv(index=False), model_version="model")
        assert not [customer for customer in ids if customer in quotable(delivery)]
        assert {fault.column: fault.count for fault in delivery.unreadable} == {column: len(rows)}


def test_one_id_filled_down_the_version_column_is_no_version(deliver):
    assert deliver(clean(STYLES["coded"]).assign(model="C-1000"), model_version="model").versions == ("",)


def test_none_of_many_versions_is_taken_for_the_batchs(deliver):
    frame = clean(STYLES["coded"]).assign(model=[f"X{row}" for row in range(ROWS)])
    assert deliver(frame, model_version="model").versions == ("",)


def test_a_stray_version_counts_as_a_blank(deliver):
    frame = clean(STYLES["coded"])
    frame.loc[5, "model"] = "A-77"
    assert deliver(frame, model_version="model").versions == ("", "v1")


@pytest.mark.parametrize("first_id", [1, 10_000])
@pytest.mark.parametrize("codes", [(1, 4), (1, 13), (1, 1500), (1, 9000), (10_000, 12_000), (10_000, 99_999)])
def test_codes_that_are_spelt_like_ids_stay_categories(deliver, first_id, codes):
    frame = clean(np.arange(first_id, first_id + 2000)).assign(model="3")
    frame["plan"] = np.random.default_rng(0).integers(*codes, len(frame))
    frame.loc[7, "plan"] = codes[1]
    delivery = deliver(frame, model_version="model")
    assert (delivery.unreadable, delivery.versions) == ((), ("3",))
    assert len(delivery.batch.categorical["plan"].labels) == frame["plan"].nunique()


def test_lettered_codes_that_are_also_ids_stay_categories(deliver):
    frame = clean([f"S{row:03}" for row in range(ROWS)]).assign(plan=[f"S{row % 20:03}" for row in range(ROWS)])
    frame.loc[7, "plan"] = "S077"
    assert deliver(frame).unreadable == ()
