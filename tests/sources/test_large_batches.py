"""A large batch is read a column at a time and sorted in a temporary file. Here every size counts as large."""

import errno
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import NotDelivered, SourceError, StoreError
from evalcore.rules.batch import customer_keys
from evalcore.rules.on_demand import OnDemand
from evalcore.sources import limits, sorting, table
from evalcore.sources.batches import as_delivery, batch_columns, read_batch
from evalcore.sources.reader import read_table
from evalcore.store import frozen
from evalcore.store.files import Files

ROWS = 300


@pytest.fixture
def enlarge(monkeypatch):
    def lower_the_sizes():
        monkeypatch.setattr(table, "LARGE_BYTES", 1)
        monkeypatch.setattr(sorting, "_MEMORY", ROWS * (sorting._WORKING_BYTES_A_ROW + 12))  # a column or two fit
        monkeypatch.setattr(frozen, "_THAWED_IN_MEMORY", ROWS * 12)
        monkeypatch.setattr(sorting, "_RUN", 32)
        monkeypatch.setattr(frozen, "_WRITTEN_AT_ONCE", 64)
        monkeypatch.setattr(frozen, "HEAD_ROWS", 32)

    return lower_the_sizes


def customers():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "customer_id": [f"客户{number * 37:0{number % 9}}" for number in range(ROWS)],
            "score": rng.random(ROWS),
            "spend": np.where(rng.random(ROWS) < 0.1, np.nan, rng.random(ROWS)),
            "plan": rng.choice(["basic", "pro", None], ROWS),
            "phone": [f"+86 {number}" for number in range(ROWS)],
            "consent": rng.choice(["yes", "no", None], ROWS),
            "country": rng.choice(["CN", "SG"], ROWS),
            "day": rng.choice(["2026-09-06", "2026-08-30"], ROWS),
        }
    )


def contents(delivery):
    batch = delivery.batch
    return (
        batch.digest(),
        batch.ids.to_pylist(),
        delivery.details["phone"].to_pylist(),
        delivery.answers["consent"].blank.tolist(),
        replace(delivery, batch=None, details=None, answers=None),
    )


@pytest.mark.parametrize("path", ["scores.parquet", "parts"])
@pytest.mark.parametrize("choice", [{}, {"where": {"country": ["CN"]}}, {"date_column": "day"}])
def test_the_way_of_holding_a_batch_changes_nothing_in_it(configure, tmp_path, sunday, enlarge, path, choice):
    customers().to_parquet(tmp_path / "scores.parquet", row_group_size=70)
    customers().to_parquet(tmp_path / "parts", partition_cols=["country"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    contact = {"columns": ["phone"], "exclude": {"consent": "consent"}}
    config = configure(batches={"path": path} | choice, contact=contact)
    in_memory = contents(read_batch(config, sunday))
    enlarge()
    cells = read_table(config, config.batches, section="batches", wanted=batch_columns(config), batch_date=sunday)
    assert isinstance(cells.columns, OnDemand)
    assert contents(as_delivery(cells, config)) == in_memory


def test_each_row_keeps_its_own_cells_and_thaws_as_it_was_frozen(deliver, tmp_path, enlarge):
    enlarge()
    batch = deliver(customers()).batch
    files = Files(str(tmp_path / "state"))
    frozen.freeze_batch(files, batch, batch.digest())
    thawed = frozen.thaw_batch(files, batch.digest())
    expected = customers().set_index("customer_id").loc[thawed.ids.to_pylist()]
    assert thawed.digest() == batch.digest()
    assert thawed.keys.tolist() == sorted(customer_keys(expected.index.tolist()).tolist())
    np.testing.assert_array_equal(thawed.scores, expected["score"])
    np.testing.assert_array_equal(thawed.numeric["spend"], expected["spend"])
    assert [("basic", "pro", "")[code] for code in thawed.categorical["plan"].codes] == [*expected["plan"].fillna("")]


def test_faults_are_placed_in_the_rows_of_the_source(deliver, enlarge):
    enlarge()
    frame = customers()
    frame.loc[[250, 100], "customer_id"] = frame.loc[40, "customer_id"]
    frame.loc[[290, 200], "customer_id"] = ""
    delivery = deliver(frame)
    assert delivery.first_repeated_id.values["number"] == 101
    assert delivery.first_blank_id.values["number"] == 201


def test_a_file_that_is_replaced_between_two_columns_is_not_delivered(configure, save, sunday, enlarge):
    enlarge()
    config = configure(batches={"path": save("scores", customers())})
    cells = read_table(config, config.batches, section="batches", wanted=batch_columns(config), batch_date=sunday)
    save("scores", customers()[::-1])
    with pytest.raises(NotDelivered, match=r"scores\.parquet changed while it was read"):
        as_delivery(cells, config)


def test_a_parquet_batch_may_have_four_times_the_cells(deliver, monkeypatch, enlarge):
    enlarge()
    monkeypatch.setattr(limits, "CELLS", ROWS)
    assert len(deliver(customers()).batch) == ROWS
    monkeypatch.setattr(limits, "CELLS", ROWS - 1)
    with pytest.raises(SourceError, match="more than the limit of 1,196 cells"):
        deliver(customers())


def test_a_full_temporary_folder_names_the_remedy(deliver, monkeypatch, enlarge):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    enlarge()
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(StoreError, match=r"No space left on device\. Set TMPDIR"):
        deliver(customers())
