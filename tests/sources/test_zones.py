import pandas as pd
import pytest

from evalcore.sources.events import read_labels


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
