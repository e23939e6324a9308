import gzip
import os
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import NotDelivered, SourceError
from evalcore.reports.text.sentences import say
from evalcore.rules.batch import customer_keys
from evalcore.rules.records.facts import fact
from evalcore.sources.batches import read_batch

HEADER = "customer_id,score,spend,plan\n"
CLEAN = HEADER + "007,0.1,12,basic\nNA,0.7,,pro\n123456789012345678,0.9,0,\n"


def by_id(batch, values):
    return dict(zip(batch.ids.to_pylist(), values, strict=True))


def test_ids_are_kept_as_typed_and_rows_stand_in_key_order_with_their_own_values(deliver):
    delivery = deliver(CLEAN)
    batch, plan = delivery.batch, delivery.batch.categorical["plan"]
    assert by_id(batch, batch.scores) == {"007": 0.1, "NA": 0.7, "123456789012345678": 0.9}
    assert by_id(batch, plan.codes) == {"007": 0, "NA": 1, "123456789012345678": -1}
    assert plan.labels == ("basic", "pro")
    assert batch.keys.tolist() == sorted(batch.keys.tolist()) == customer_keys(batch.ids).tolist()
    assert (delivery.absent, delivery.unreadable, delivery.notes) == ((), (), ())


def test_one_batch_has_one_digest_as_csv_xlsx_and_parquet(deliver):
    features = {"numeric": ["spend", "visits", "mobile", "fee"], "categorical": ["plan", "autopay", "tier"]}
    text = (
        "customer_id,score,spend,visits,mobile,fee,plan,autopay,tier\n"
        "1,0.1,-0.0,3,yes,1.10,pro,TRUE,1.0\n2,0.7,-nan,,No,2,basic,false,\n3,0.3,2.5,4,,,,,2.0\n"
    )
    sheet = [
        text.split("\n")[0].split(","),
        [3, 0.3, 2.5, 4, None, None, None, None, 2],
        [1, 0.1, 0, 3, True, 1.1, "pro", True, 1],
        ["2", "0.7", "#N/A", None, False, 2, "basic", False, None],
    ]
    frame = pd.DataFrame(
        {
            "customer_id": pd.array([1, 2, 3], "Int64"),
            "score": np.array([0.1, 0.7, 0.3], "float32"),
            "spend": [-0.0, np.nan, 2.5],
            "visits": pd.array([3, None, 4], "Int64"),
            "mobile": pd.array([True, False, None], "boolean"),
            "fee": [Decimal("1.10"), Decimal(2), None],
            "plan": pd.Categorical(["pro", "basic", None], ["unused", "pro", "basic"]),
            "autopay": pd.array([True, False, None], "boolean"),
            "tier": [1.0, np.nan, 2.0],
        }
    )
    deliveries = [deliver(content, features) for content in (text, sheet, frame)]
    assert [delivery.unreadable for delivery in deliveries] == [()] * 3
    assert len({delivery.batch.digest() for delivery in deliveries}) == 1


def test_a_batch_of_many_blocks_reads_the_same_as_csv_and_parquet(deliver):
    rng, rows = np.random.default_rng(0), 150_000
    frame = pd.DataFrame(
        {
            "customer_id": np.arange(rows).astype(str),
            "score": rng.random(rows),
            "spend": rng.poisson(3, rows),
            "plan": np.sort(rng.choice(["a", "b", "c"], rows)),
        }
    )
    assert deliver(frame).batch.digest() == deliver(frame.to_csv(index=False) + "Total,1,2,\n").batch.digest()


def test_absent_columns_are_reported_together_and_an_absent_id_or_score_is_blank(deliver):
    delivery = deliver("client,churn_score,spend\na,0.5,1\nb,0.5,2\n", listed="listed", model_version="model")
    assert delivery.absent == ("customer_id", "score", "plan", "listed", "model")
    assert delivery.present == ("client", "churn_score", "spend")
    assert delivery.batch.ids.to_pylist() == ["", ""]
    assert np.isnan(delivery.batch.scores).all()


@pytest.mark.parametrize("content", ["a,b\nx,1\ny,2\n", pd.DataFrame({"a": [1, 2]}), [["a"], [1], [2]]])
def test_a_table_with_none_of_the_columns_still_has_its_rows(deliver, content):
    assert len(deliver(content).batch) == 2


def test_a_shadow_column_is_read_when_present_and_not_missed_when_absent(configure, save, sunday):
    challengers = [{"name": name, "column": name} for name in ("v2", "v3")]
    path = save("scores", "customer_id,score,spend,plan,v2\na,0.5,1,pro,0.25\n")
    delivery = read_batch(configure(batches={"path": path}, compare={"challengers": challengers}), sunday)
    assert {name: values.tolist() for name, values in delivery.batch.shadows.items()} == {"v2": [0.25]}
    assert delivery.absent == ()


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "a,0.5,1,pro\n1.23457E+11,0.5,1,pro\n",
        HEADER + 'a,0.5,1,pro\n"12,000",0.5,1,pro\n',
        HEADER + "a,0.5,1,pro\n#REF!,0.5,1,pro\n",
        HEADER + "1.0,0.5,1,pro\n9007199254740994.0,0.5,1,pro\n",
        [["customer_id", "score"], [123456789012345, 0.5], [1234567890123456, 0.5]],
        pd.DataFrame({"customer_id": [2.0**53 - 1, 2.0**53], "score": 0.5}),
        pd.DataFrame({"customer_id": np.array([5, 123456789], "float32"), "score": 0.5}),
    ],
)
def test_an_id_that_lost_digits_is_unreadable(deliver, content):
    (fault,) = deliver(content).unreadable
    assert (fault.column, fault.count) == ("customer_id", 1)
    assert fault.explanation.values["cause"] == fact("unreadable.mangled_id")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["17850.0", "123456789012.0"], ["123456789012", "17850"]),
        (['="007"', "7"], ["007", "7"]),
        (["12.0", "12.1"], ["12.0", "12.1"]),
        (["1e5", "=1+1", "a.b@c.d", "+8613800000000"], ["+8613800000000", "1e5", "=1+1", "a.b@c.d"]),
    ],
)
def test_an_id_loses_only_what_an_export_wrapped_it_in(deliver, written, read):
    delivery = deliver(HEADER + "".join(f"{each},0.5,1,pro\n" for each in written))
    assert (sorted(delivery.batch.ids.to_pylist()), delivery.unreadable) == (read, ())


def test_a_parquet_uuid_reads_as_it_is_written(deliver):
    ids = deliver(pd.DataFrame({"customer_id": [UUID(int=7)], "score": 0.5})).batch.ids
    assert ids.to_pylist() == [str(UUID(int=7))]


def test_na_and_none_are_categories_while_errors_are_counted(deliver):
    cells = ["NA", "None", "n/a", "NULL", "#REF!", "Cafe\u0301", " Café ", "</script><b>x"]
    delivery = deliver(HEADER + "".join(f"c{row},0.5,1,{cell}\n" for row, cell in enumerate(cells)))
    assert delivery.batch.categorical["plan"].labels == ("</script><b>x", "Café", "NA", "None")
    assert [(fault.column, fault.count) for fault in delivery.unreadable] == [("plan", 1)]


def test_categories_that_differ_only_in_case_stay_apart_and_are_pointed_out(deliver):
    delivery = deliver(HEADER + "a,0.5,1,Basic\nb,0.5,1,basic\n")
    assert delivery.notes == (fact("similar_categories", column="plan", first="Basic", second="basic"),)
    assert say(delivery.notes[0]) == "plan has both 'Basic' and 'basic'. They count as two categories."


def test_the_list_the_versions_and_the_feature_times_are_read(deliver):
    delivery = deliver(
        "customer_id,score,listed,model,as_of\na,0.5,是,v2,2026-09-05\nb,0.5,,v1,\nc,0.5,maybe,,05/09/2026\n",
        listed="listed",
        model_version="model",
        features_as_of="as_of",
    )
    assert by_id(delivery.batch, delivery.batch.listed) == {"a": True, "b": False, "c": False}
    assert delivery.versions == ("", "v1", "v2")
    assert delivery.features_as_of.astype(str).tolist() == ["2026-09-04T16:00:00.000000"]
    assert {fault.column: fault.count for fault in delivery.unreadable} == {"listed": 1, "as_of": 1}


@pytest.mark.parametrize(
    "content",
    [
        "customer_id,score,spend,plan,other",
        [["customer_id", "score", "spend", "plan", "other"]],
        pd.DataFrame(columns=["customer_id", "score", "spend", "plan", "other"]),
    ],
)
def test_a_header_alone_is_a_batch_of_nobody(deliver, content):
    delivery = deliver(content, listed="other", model_version="other", features_as_of="other")
    assert (len(delivery.batch), delivery.absent, delivery.versions) == (0, (), ())


def test_the_sunday_names_the_file_and_its_time_is_the_delivery_time(configure, tmp_path, sunday):
    file = tmp_path / "scores_2026-09-06.csv.GZ"
    file.write_bytes(gzip.compress(CLEAN.encode()))
    os.utime(file, (0, 86400))
    delivery = read_batch(configure(batches={"path": "scores_{date}.csv.GZ"}), sunday)
    assert (delivery.origin, len(delivery.batch)) == (file.name, 3)
    assert delivery.delivered_at == datetime(1970, 1, 2, tzinfo=UTC)


def test_a_missing_file_is_not_delivered(configure, sunday):
    with pytest.raises(NotDelivered, match=r"scores_2026-09-06\.csv is not there.*batches\.path"):
        read_batch(configure(), sunday)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(configure, tmp_path, sunday, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(SourceError) as caught:
        read_batch(configure(batches={"path": name}), sunday)
    assert not isinstance(caught.value, NotDelivered)


def test_a_column_of_lists_is_refused_by_name(deliver):
    with pytest.raises(SourceError, match=r"'spend' of scores\.parquet has the type list"):
        deliver(pd.DataFrame({"customer_id": ["a"], "score": 0.5, "spend": [[1, 2]]}))


@pytest.mark.parametrize("null", ["NULL", "null", "nan", "NaN", "\\N", "<NA>", " N/A "])
def test_a_null_is_a_blank_id_while_words_like_it_are_customers(deliver, null):
    delivery = deliver(HEADER + "".join(f"{each},0.5,1,pro\n" for each in ("NA", null, "None", "Nan", "NULL1")))
    assert sorted(delivery.batch.ids.to_pylist()) == ["", "NA", "NULL1", "Nan", "None"]


@pytest.mark.parametrize(
    "content",
    [
        [["customer_id", "score", "listed"], ["a", 0.9, "=B2>0.5"], ["b", 0.8, "=B3>0.5"]],
        "customer_id,score,listed\na,0.9,\nb,0.8,#N/A\n",
        pd.DataFrame({"customer_id": ["a", "b"], "score": 0.9, "listed": None}),
    ],
)
def test_a_wholly_blank_list_column_is_a_fault_and_not_an_empty_list(deliver, content):
    (fault,) = deliver(content, listed="listed").unreadable
    assert (fault.column, fault.count) == ("listed", 2)
    assert fault.explanation.values["cause"] == fact("unreadable.all_blank")


def test_one_no_is_enough_to_list_nobody(deliver):
    delivery = deliver("customer_id,score,listed\na,0.9,\nb,0.8,no\n", listed="listed")
    assert (delivery.batch.listed.tolist(), delivery.unreadable) == ([False, False], ())
