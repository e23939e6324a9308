"""Folders of parts, hive partitions and globs, here and on S3 as moto simulates it on 127.0.0.1."""

import os
import time
from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.rules.records.facts import fact
from evalcore.sources import limits
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels
from evalcore.sources.feed import labels_fingerprint
from evalcore.sources.formats import parts
from evalcore.sources.formats.places import covers
from evalcore.sources.past import read_past
from tests.support.s3 import local_s3

SCORES = pd.DataFrame(
    {
        "customer_id": ["007", "b", "c", "d"],
        "score": [0.1, 0.2, 0.3, 0.4],
        "spend": [1.0, 2.0, 3.5, None],
        "plan": ["01", "01", "pro/max", None],
    }
)


@pytest.fixture
def put(tmp_path):
    """Writes a frame in the format that the name ends in, or else an empty file."""

    def write(name, frame=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if frame is None:
            path.touch()
        elif name.endswith(".parquet"):
            frame.to_parquet(path, index=False)
        else:
            frame.to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def read(configure, sunday):
    return lambda path, **keys: read_batch(configure(batches={"path": path, **keys}), sunday)


@pytest.fixture
def whole(deliver):
    return deliver(SCORES).batch.digest()


@pytest.mark.parametrize("ending", ["parquet", "csv", "csv.gz"])
@pytest.mark.parametrize("path", ["out_{date}", "out_{date}/", "out_{date}/part-*", "**/part-0000[01].*"])
def test_parts_give_the_same_batch_as_one_file(put, read, whole, ending, path):
    put(f"out_2026-09-06/part-00000.{ending}", SCORES[:2].astype({"spend": int}))
    put(f"out_2026-09-06/part-00001.{ending}", SCORES[2:].iloc[:, ::-1])
    for name in ("_SUCCESS", ".part-00000.crc", f"part-00002.{ending}"):
        put(f"out_2026-09-06/{name}")
    assert read(path).batch.digest() == whole


def test_hive_partitions_are_columns_and_stay_text(tmp_path, read, whole):
    pq.write_to_dataset(pa.Table.from_pandas(SCORES), tmp_path / "table", partition_cols=["plan"])
    assert read("table").batch.digest() == whole
    assert read("table", where={"plan": ["pro/max"]}).batch.ids.to_pylist() == ["c"]


def test_a_file_whose_name_looks_like_a_glob_is_that_file(put, read, whole):
    put("scores [EU].csv", SCORES)
    assert read("scores [EU].csv").batch.digest() == whole


@pytest.mark.parametrize("sign", ["_temporary/0/x", ".spark-staging-1/x", "_started_7", "b.parquet.tmp"])
@pytest.mark.parametrize("path", ["out", "out/*.parquet"])
def test_a_folder_that_is_being_written_is_not_delivered(put, read, sign, path):
    put("out/a.parquet", SCORES), put("out/_SUCCESS"), put(f"out/{sign}")
    with pytest.raises(NotDelivered, match="still being written"):
        read(path)


def test_sparks_parts_wait_for_its_marker_unless_the_config_says_otherwise(put, read):
    put("out/dt=2026-09-06/part-00000-a1.snappy.parquet", SCORES), put("other/a.parquet", SCORES)
    for path, keys in (("out/dt={date}", {}), ("other", {"success_file": True})):
        with pytest.raises(NotDelivered, match="no _SUCCESS"):
            read(path, **keys)
    assert len(read("out/dt={date}", success_file=False).batch) == 4
    put("out/_SUCCESS")
    assert len(read("out/dt={date}").batch) == 4


@pytest.mark.parametrize(("name", "keys"), [("part-00000", {}), ("a", {}), ("a", {"success_file": True})])
def test_the_marker_of_an_earlier_run_does_not_vouch_for_a_new_part(put, read, name, keys):
    marker, written = put("out/_SUCCESS"), put(f"out/dt=2026-09-06/{name}.parquet", SCORES).stat().st_mtime
    os.utime(marker, (written - 3600, written - 3600))
    with pytest.raises(NotDelivered, match=f"no _SUCCESS file as new as .*{name}"):
        read("out/dt={date}", **keys)
    assert len(read("out/dt={date}", success_file=False).batch) == 4
    os.utime(marker, (written - 5, written - 5))  # as a copy of the finished folder leaves it
    assert len(read("out/dt={date}", **keys).batch) == 4


@pytest.mark.parametrize("path", ["out", "out/000000000000"])
def test_parquet_with_no_ending_is_read_as_parquet(put, read, whole, path):
    part = put("out/a.parquet", SCORES)
    part.rename(part.with_name("000000000000"))
    assert read(path).batch.digest() == whole


def test_a_database_given_as_a_path_is_sent_to_query(put, read):
    put("shop.duckdb").write_bytes(b"\xff" * 64)
    with pytest.raises(SourceError, match=r"batches\.query.*duckdb:///shop\.duckdb"):
        read("shop.duckdb")


def test_partitions_by_year_month_and_day_give_a_date_column(put, read, whole):
    put("out/year=2026/month=9/day=06/a.parquet", SCORES), put("out/year=2026/month=8/day=30/a.parquet")
    assert read("out", date_column="date").batch.digest() == whole


def test_numbered_shards_wait_for_the_one_that_is_missing(put, read, whole):
    put("out/scores-000000000000.csv.gz", SCORES[:1]), put("out/scores-000000000002.csv.gz", SCORES[2:])
    with pytest.raises(NotDelivered, match=r"not out/scores-000000000001\.csv\.gz"):
        read("out")
    put("out/scores-000000000001.csv.gz", SCORES[1:2])
    assert read("out").batch.digest() == whole


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_a_part_with_no_end_yet_is_not_delivered(put, read, kept_bytes):
    put("out/b.parquet").write_bytes(put("out/a.parquet", SCORES).read_bytes()[:kept_bytes])
    with pytest.raises(NotDelivered, match=r"out/b\.parquet"):
        read("out")


def test_a_part_that_arrives_during_the_read_makes_it_wait(put, read, monkeypatch):
    put("out/a.parquet", SCORES[:2])
    usual = parts.read_parquet
    monkeypatch.setattr(parts, "read_parquet", lambda *given: put("out/b.parquet", SCORES[2:]) and usual(*given))
    with pytest.raises(NotDelivered, match="changed while it was read"):
        read("out")


@pytest.mark.parametrize("path", ["out", "out/*.csv", "nowhere/*"])
def test_no_data_file_is_not_delivered_and_the_owner_is_named(put, read, path):
    put("out/_SUCCESS")
    with pytest.raises(NotDelivered, match=r"batches\.path\. Its owner is ana@example\.com\.$"):
        read(path, owner="ana@example.com")


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        (
            "b.parquet",
            SCORES.drop(columns="plan"),
            r"out/a\.parquet has the column 'plan', and out/b\.parquet does not",
        ),
        ("a.csv", SCORES, "several kinds"),
        ("_delta_log/0.json", None, "Delta table"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(put, read, name, frame, message):
    put("out/a.parquet", SCORES), put(f"out/{name}", frame)
    with pytest.raises(SourceError, match=message):
        read("out")


def test_a_fault_is_placed_in_its_own_part(put, read):
    put("out/a.csv", SCORES[:2]), put("out/b.csv", SCORES[2:].assign(score=[0.3, "high"]))
    (fault,) = read("out").unreadable
    assert fault.explanation.values["place"] == fact("place.line", number=3, origin="out/b.csv")


def test_parts_are_held_to_the_limits_together_before_any_is_read(put, read, monkeypatch):
    put("out/a.parquet", SCORES[:2]), put("out/b.parquet", SCORES[2:])
    monkeypatch.setattr(limits, "ROWS", 3)
    monkeypatch.setattr(parts, "read_parquet", lambda *_: pytest.fail("a part was read"))
    with pytest.raises(SourceError, match="limit of 3 rows"):
        read("out")


def test_labels_in_parts_are_read_and_a_new_part_changes_their_fingerprint(put, configure):
    config = configure(labels={"path": "log/*.csv"})
    prints = set()
    for day in (1, 2):
        put(f"log/{day}.csv", pd.DataFrame({"customer_id": ["a"], "occurred_at": f"2026-09-0{day}"}))
        prints |= {labels_fingerprint(config), labels_fingerprint(config)}
    assert (len(prints), len(read_labels(config).at)) == (2, 2)


def test_a_part_that_is_rewritten_with_its_old_size_and_time_changes_the_fingerprint(put, configure, tmp_path):
    config, prints = configure(labels={"path": "log"}), set()
    for customer in "ab":
        put("log/1.csv", pd.DataFrame({"customer_id": [customer], "occurred_at": "2026-09-01"}))
        os.utime(tmp_path / "log/1.csv", (10**9, 10**9))
        prints.add(labels_fingerprint(config))
        time.sleep(0.02)  # file times move in ticks
    assert len(prints) == 2


@pytest.mark.parametrize("path", ["in/s_{date}.csv", "in/{date}/s.csv", "in/dt={date}/*_2026-01-01.csv"])
def test_the_dates_of_separate_batches_are_listed_from_their_names(put, configure, path):
    for day in ("2026-09-06", "2026-09-13"):
        put(path.replace("{date}", day).replace("*", "a"), SCORES)
    put("in/2026-09-20/other.csv"), put("in/notes_2026-09-27.csv")
    assert read_past(configure(batches={"path": path}), None).dates() == [date(2026, 9, 6), date(2026, 9, 13)]


@pytest.mark.parametrize(
    ("location", "name", "inside"),
    [
        ("in", "in/a/list.csv", True),
        ("in/*.csv", "in/list.csv", True),
        ("in/*.parquet", "in/list.csv", False),
        ("in/{date}", "in/2026-09-06/list.csv", True),
        ("in/{date}", "in/list.csv", False),
        ("in/**/*.csv", "in/a/b/list.csv", True),
        ("in", "list.csv", False),
    ],
)
def test_a_new_file_is_known_to_fall_inside_a_source(configure, tmp_path, location, name, inside):
    assert covers(configure(), location, tmp_path / name) == inside


@pytest.mark.parametrize("path", ["s3://key:hunter2@bucket/a", "abfs://box/a?sig=hunter2", "https://host/hunter2"])
def test_a_url_with_a_secret_is_refused_unquoted(configure, path):
    with pytest.raises(UsageError) as caught:
        configure(batches={"path": path})
    assert "hunter2" not in str(caught.value)


def test_a_file_a_folder_and_a_glob_are_read_from_s3(put, read, whole, configure, monkeypatch):
    with local_s3(monkeypatch) as server:

        def url(path):
            return f"s3://lake/{path}?{server.options}"

        client = server.client
        client.create_bucket(Bucket="lake")
        files = {"one file.csv": SCORES, "t/dt=2026-09-06/part-00000.parquet": SCORES[:2]}
        for name, frame in (files | {"t/dt=2026-09-06/part-00001.parquet": SCORES[2:]}).items():
            client.put_object(Bucket="lake", Key=name, Body=put(name, frame).read_bytes())
        for path in ("t/dt={date}/", "absent.csv"):
            with pytest.raises(NotDelivered):
                read(url(path))
        client.put_object(Bucket="lake", Key="t/_SUCCESS", Body=b"")
        for path in ("one file.csv", "t/dt={date}/", "t/*/*.parquet"):
            assert read(url(path)).batch.digest() == whole
        assert read(url("t"), date_column="dt").batch.digest() == whole
        assert read_past(configure(batches={"path": url("t/dt={date}")}), None).dates() == [date(2026, 9, 6)]
        server.denied.add("GET")
        with pytest.raises(SourceError, match=r"^Cannot read t/dt"):
            read(url("t"))


@pytest.mark.parametrize(
    ("form", "names"), [("%Y%m%d", ("20260906", "20260913")), ("%d.%m.%Y", ("06.09.2026", "13.09.2026"))]
)
def test_a_path_may_write_its_date_in_another_form(put, configure, tmp_path, form, names):
    config = configure(batches={"path": "in/s1{date}.csv", "date_in_path": form})
    for rows, name in enumerate((*names, "2026-09-20", "20261399"), 1):
        put(f"in/s1{name}.csv", SCORES[:rows])
    assert read_past(config, None).dates() == [date(2026, 9, 6), date(2026, 9, 13)]
    assert len(read_batch(config, date(2026, 9, 13)).batch) == 2
    assert covers(config, config.batches.path, tmp_path / f"in/s1{names[0]}.csv")
    assert not covers(config, config.batches.path, tmp_path / "in/s1list.csv")


@pytest.mark.parametrize("form", ["%Y%m", "%d%b%Y", "%Y/%m/%d", "%Y%m%m", "YYYYMMDD"])
def test_a_form_of_date_that_cannot_name_each_batch_is_refused(configure, form):
    with pytest.raises(UsageError, match=r"date_in_path.*once each"):
        configure(batches={"date_in_path": form})


def test_what_is_passed_over_in_each_file_of_a_log_is_noted_once(configure, tmp_path):
    (tmp_path / "log").mkdir()
    for month in range(1, 13):
        rows = "".join(f"c{day},2026-{month:02}-{day},5\n" for day in range(10, 20))
        (tmp_path / f"log/{month:02}.csv").write_text(f"Losses\ncustomer_id,occurred_at,bill\n{rows}Total,,50\n")
    titles, totals = read_labels(configure(labels={"path": "log"})).notes
    assert (titles.values["files"], totals.values["count"]) == (12, 12)
