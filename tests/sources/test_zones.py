from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcore.errors import SourceError
from evalcore.sources.events import read_labels
from evalcore.sources.feed import read_complete_through


def instants(events):
    return events.at.astype("datetime64[m]").astype(str).tolist()


def test_a_sources_timezone_places_only_the_times_that_name_none(zoned_feed):
    text = "customer_id,occurred_at\nA1,2026-01-03 21:00\nA2,2026-01-04 09:00+08:00\n"
    assert zoned_feed(text) == ["2026-01-03T13:00", "2026-01-04T01:00"]
    assert zoned_feed(text, timezone="UTC") == ["2026-01-03T21:00", "2026-01-04T01:00"]


@pytest.fixture
def zoned_feed(configure, save):
    def read(content, **labels):
        return instants(read_labels(configure(labels={"path": save("labels", content)} | labels)))

    return read


@pytest.mark.parametrize(
    ("header", "configured"),
    [("Canceled At (UTC)", "Canceled At (UTC)"), ("Canceled At (UTC)", "canceled_at"), ("ended_utc", "ended_utc")],
)
def test_a_header_that_ends_in_utc_means_it(zoned_feed, header, configured):
    text = f"customer_id,{header}\nA1,2026-01-03 21:00\n"
    frame = pd.DataFrame({"customer_id": ["A1"], header: pd.to_datetime(["2026-01-03 21:00"])})
    for content in (text, frame):
        assert zoned_feed(content, occurred_at=configured) == ["2026-01-03T21:00"]


def test_a_local_column_is_not_mistaken_for_its_utc_twin(zoned_feed):
    text = "customer_id,Occurred At (UTC),Occurred At\nA1,2020-01-01 00:00,2026-01-04 05:00\n"
    assert zoned_feed(text) == ["2026-01-03T21:00"]


@pytest.mark.parametrize(("declared", "instant"), [(None, "2026-01-03T21:00"), ("Asia/Tokyo", "2026-01-03T12:00")])
def test_int96_times_are_utc_unless_the_source_declares_a_zone(configure, tmp_path, declared, instant):
    times = [datetime.fromisoformat("2026-01-03 21:00"), datetime.fromisoformat("9999-12-31")]
    table = pa.table({"customer_id": ["A1", "A2"], "occurred_at": times})
    pq.write_table(table, tmp_path / "log.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert instants(read_labels(configure(labels={"path": "log.parquet", "timezone": declared}))) == [instant]


@pytest.mark.parametrize(
    ("text", "declared", "day"),
    [
        ("2026-12-27T00:00:00Z", None, 25),
        ("2026-12-27T00:00:00-05:00", None, 26),
        ("2026-12-27 00:00:00", None, 27),
        ("2026-12-27 00:00:00", "UTC", 25),
        ("2026-12-27 03:00:00", None, 26),
        ("2026-12-27 03:00:00", "UTC", 25),
        ("2026-12-27", "UTC", 27),
    ],
)
def test_the_complete_day_is_a_day_of_the_configs_zone(configure, tmp_path, text, declared, day):
    (tmp_path / "through.txt").write_text(text)
    config = configure(labels={"timezone": declared}, timezone="America/New_York")
    assert read_complete_through(config) == date(2026, 12, day)


def test_half_converted_dates_are_refused_in_a_text_file_too(zoned_feed):
    with pytest.raises(SourceError, match="line 3 of"):
        zoned_feed("customer_id,occurred_at\nA1,25/10/2026\nA2,2026-04-10\n", date_format="%d/%m/%Y")


def test_a_databases_word_for_no_date_is_blank_in_a_file(zoned_feed):
    text = "customer_id,occurred_at\nA1,infinity\nA2,0000-00-00 00:00:00\nA3,2026-01-04\n"
    assert zoned_feed(text) == ["2026-01-03T16:00"]
