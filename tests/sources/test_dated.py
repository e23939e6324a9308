"""One table that holds every batch."""

from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.records.facts import fact
from evalcore.sources import limits
from evalcore.sources.batches import read_batch
from evalcore.sources.cadence import Cadence, cadence_of

DAYS = [date(2026, 8, 30), date(2026, 9, 6)] * 2
TABLE = pd.DataFrame({"customer_id": list("aabb"), "score": [0.1, 0.2, 0.3, 0.4], "spend": 1, "plan": "pro"})
TIMES = pd.to_datetime(DAYS)


@pytest.mark.parametrize(
    ("dates", "keys"),
    [
        (DAYS, {}),
        (TIMES, {}),
        (TIMES + pd.to_timedelta([1, 2, 3, 23], "h"), {}),
        ((TIMES + pd.Timedelta("23h")).tz_localize("America/New_York").tz_convert("UTC"), {}),
        (TIMES.tz_localize("UTC"), {"timezone": "UTC"}),
        (TIMES.tz_localize("UTC"), {}),
        (TIMES.tz_localize("Asia/Tokyo"), {}),
        (TIMES.tz_localize("+05:30"), {}),
        (TIMES.strftime("%Y-%m-%d 00:00:00 UTC"), {}),
        (DAYS, {"timezone": "Asia/Tokyo"}),
        (TIMES.strftime("%Y%m%d").astype(int), {}),
        (TIMES.strftime("%d/%m/%Y"), {"date_format": "%d/%m/%Y"}),
        (pd.Categorical(TIMES.strftime("%Y-%m-%d"), ["2026-08-30", "2026-09-06", "unused"]), {}),
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_the_date_column_picks_the_batch(configure, save, sunday, dates, keys, as_text):
    table = TABLE.assign(**{"Scored On": dates})
    batches = {"path": save("all", table.to_csv(index=False) if as_text else table), "date_column": "scored_on", **keys}
    delivery = read_batch(configure(batches=batches, timezone="America/New_York"), sunday)
    assert (sorted(delivery.batch.scores), delivery.first_repeated_id) == ([0.2, 0.4], None)


def test_other_dates_row_groups_are_not_read_and_rows_keep_their_numbers(configure, tmp_path, sunday, monkeypatch):
    table = TABLE.assign(day=sorted(DAYS))
    pq.write_table(pa.Table.from_pandas(table), tmp_path / "all.parquet", row_group_size=2)
    monkeypatch.setattr(limits, "ROWS", 2)
    delivery = read_batch(configure(batches={"path": "all.parquet", "date_column": "day"}), sunday)
    assert delivery.first_repeated_id == fact("place.row", number=4, origin="all.parquet")


def test_other_dates_partitions_are_not_opened(configure, tmp_path, sunday):
    pq.write_to_dataset(pa.Table.from_pandas(TABLE.assign(day=DAYS)), tmp_path / "all", partition_cols=["day"])
    next((tmp_path / "all/day=2026-08-30").iterdir()).write_text("damaged")
    config = configure(batches={"path": "all", "date_column": "day"})
    assert sorted(read_batch(config, sunday).batch.scores) == [0.2, 0.4]
    with pytest.raises(NotDelivered, match="run from 2026-08-30 to 2026-09-06"):
        read_batch(config, sunday + timedelta(7))


def test_a_table_of_other_days_names_their_schedule(deliver):
    with pytest.raises(NotDelivered, match=r'Thursday 2026-09-03.*every = "week" and on = "thursday"'):
        deliver(TABLE.assign(day=TIMES - pd.Timedelta(days=3)), date_column="day")


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (None, "is empty in every row"),
        ([*DAYS[:3], None], r"no date in 1 of its rows, the first at (row 4|line 5)"),
        (["2026-09-06"] * 3 + ["06/09/2026"], r"(row 4|line 5).*batches\.date_format"),
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_a_row_that_belongs_to_no_batch_stops_the_run(deliver, dates, message, as_text):
    table = TABLE.assign(day=dates)
    with pytest.raises(SourceError, match=message) as caught:
        deliver(table.to_csv(index=False) if as_text else table, date_column="day")
    assert not isinstance(caught.value, NotDelivered)


def test_an_absent_date_column_is_named(deliver):
    with pytest.raises(SourceError, match=r"batches\.date_column to one of its own: 'day'"):
        deliver(TABLE.assign(day=DAYS), date_column="days")


@pytest.mark.parametrize(
    ("days", "cadence"),
    [
        (pd.date_range("2026-01-01", periods=9, freq="7D"), Cadence("week", "thursday")),
        (pd.date_range("2026-01-01", periods=9, freq="28D"), Cadence("week", "thursday")),
        (pd.date_range("2026-02-01", periods=2, freq="MS"), Cadence("month", 1)),
        (pd.date_range("2026-01-01", periods=9, freq="B"), Cadence("day")),
        (pd.date_range("2026-01-01", periods=9, freq="ME"), None),
    ],
)
def test_the_schedule_is_told_from_the_dates(days, cadence):
    assert cadence_of(list(days.date)) == cadence
