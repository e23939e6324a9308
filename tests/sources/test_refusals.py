"""Sources that are refused whole, and rows that look like margins but are not."""

import gzip
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.batches import read_batch
from evalcore.sources.formats import any_file
from evalcore.sources.proposals.batches import propose_batches


@pytest.mark.parametrize("column", ["customer_id", "plan", "spend"])
@pytest.mark.parametrize(("value", "cast"), [(b"\x0bA", "hex"), ([1], "CAST"), (timedelta(3), "CAST")])
def test_a_parquet_column_with_no_agreed_spelling_is_refused_with_its_cast(deliver, column, value, cast):
    frame = pd.DataFrame({"customer_id": ["a"], "score": 0.5, "spend": 1, "plan": "pro", "unread": [value]})
    assert len(deliver(frame).batch) == 1
    with pytest.raises(SourceError, match=rf"'{column}' of scores\.parquet.*{cast}\({column}"):
        deliver(frame.assign(**{column: [value]}))


def test_a_sample_leaves_a_binary_column_out(save, configure):
    frame = pd.DataFrame({"customer_id": [b"\xff", b"\x0b"], "score": [0.1, 0.6]})
    proposal = propose_batches(configure(batches={"path": save("sample", frame)})).columns
    assert (proposal.customer_id, [left.column for left in proposal.left_out]) == (None, ["customer_id"])


@pytest.mark.parametrize(("lowest", "score"), [(0.5, None), (0.05, "prediction_score")])
def test_a_confidence_in_the_predicted_class_is_not_proposed_as_the_score(save, configure, lowest, score):
    frame = pd.DataFrame({"customer_id": range(40), "prediction_score": np.linspace(lowest, 0.99, 40)})
    proposal = propose_batches(configure(batches={"path": save("sample", frame)})).columns
    assert (proposal.score, proposal.scores, proposal.numeric) == (score, ("prediction_score",), ())
    assert proposal.confidence == (None if score else "prediction_score")


@pytest.mark.parametrize(("limit", "most"), [("BYTES", 30_000_000), ("ROWS", 5_000_000)])
def test_an_oversize_gz_is_refused_without_being_held(configure, tmp_path, sunday, monkeypatch, limit, most):
    monkeypatch.setattr(any_file, "_UNMEASURED_BYTES", 2**16)
    monkeypatch.setattr(limits, "LINE_BYTES", 2**16)
    monkeypatch.setattr(limits, limit, most)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"customer_id,score\n" + b"a,0.5\n" * 6_000_000, 1))
    config = configure(batches={"path": "a.gz"})
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match=f"limit of {most:,} "):
            read_batch(config, sunday)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "pack"), [("a.gz", gzip.compress), ("a.csv", bytes)])
def test_a_file_that_was_measured_first_is_read_whole(configure, tmp_path, sunday, monkeypatch, name, pack):
    monkeypatch.setattr(any_file, "_UNMEASURED_BYTES", 20)
    (tmp_path / name).write_bytes(pack(b"customer_id,score\na,0.5\nb,0.25\n"))
    assert sorted(read_batch(configure(batches={"path": name}), sunday).batch.scores) == [0.25, 0.5]


@pytest.mark.parametrize(
    ("last", "customers"),
    [
        ("Total (France),0.9,40,pro", 3),
        ("Sum: Partners,0.9,40,pro", 3),
        ("Total (France),0.9,40,pro\nTotal,1.65,55.5,", 3),
        ("Total (EUR),0.75,15.5,all", 2),
        ("Average (all),0.38,7.8,all", 2),
        ("Median (all),0.3,7,", 2),
    ],
)
def test_a_last_row_named_like_a_total_is_a_customer_if_its_cells_say_so(deliver, last, customers):
    text = f"customer_id,score,spend,plan\nAcme,0.25,12,pro\nEni,0.5,3.5,basic\n{last}\n"
    assert len(deliver(text).batch) == customers


@pytest.mark.parametrize("name", ["Total (France)", "Total"])
def test_the_last_event_of_a_customer_named_like_a_total_counts(feed, name):
    assert len(feed(f"customer_id,occurred_at\nAcme,2026-09-01\n{name},2026-09-02\n").at) == 2
    assert len(feed(f"customer_id,occurred_at\nAcme,2026-09-01\n{name},1\n").at) == 1
