"""Times and quotes as billing systems and Spark export them."""

from datetime import date

import pandas as pd
import pytest

from evalcore.errors import NeedsSetting, SourceError
from evalcore.sources.feed import read_complete_through

PACIFIC = "America/Los_Angeles"


def log(*times):
    return "customer_id,occurred_at\n" + "".join(f"c{row},{time}\n" for row, time in enumerate(times))


def utc(events):
    return events.at.astype("datetime64[s]").astype(str).tolist()


@pytest.mark.parametrize(("unit", "number"), [("s", 1768579080), ("ms", 1768579080000)])
def test_unix_times_are_read_in_the_declared_unit_and_no_other(feed, unit, number):
    typed = pd.DataFrame({"customer_id": ["a", "b"], "occurred_at": [number, None]})
    for content in (log(number, 0, "", -1), log(f"{number}.0", "NULL"), typed):
        assert utc(feed(content, time_unit=unit)) == ["2026-01-16T15:58:00"]
    with pytest.raises(SourceError, match=rf'labels\.time_unit = "{unit}"'):
        feed(log(number))
    with pytest.raises(SourceError, match=r"labels\.time_unit declares"):
        feed(log(number), time_unit={"s": "ms", "ms": "s"}[unit])


def test_unix_times_may_stand_beside_written_ones(feed):
    events = feed(log(1768579080, "2026-01-17T00:00Z", 253402300799), time_unit="s")
    assert utc(events) == ["2026-01-16T15:58:00", "2026-01-17T00:00:00"]


@pytest.mark.parametrize(("day", "keys"), [("2026-11-01", {}), ("11/01/2026", {"date_format": "%m/%d/%Y %H:%M %Z"})])
def test_the_zones_own_abbreviations_tell_the_repeated_hour_apart(feed, day, keys):
    events = feed(log(f"{day} 01:30 PDT", f"{day} 01:30 PST", f"{day} 11:00 UTC"), timezone=PACIFIC, **keys)
    assert utc(events) == ["2026-11-01T08:30:00", "2026-11-01T09:30:00", "2026-11-01T11:00:00"]


@pytest.mark.parametrize("time", ["2026-07-01 10:00:00 PST", "2026-01-01 10:00:00 EST"])
def test_an_abbreviation_that_the_zone_did_not_have_then_is_refused(feed, time):
    with pytest.raises(SourceError, match=rf"did not go by {time[-3:]}.*labels\.timezone"):
        feed(log(time), timezone=PACIFIC)


@pytest.mark.parametrize(
    ("text", "keys"), [("2026-10-01 00:10:00 PDT", {}), ("1790838600", {"time_unit": "s"})], ids=["letters", "unix"]
)
def test_the_complete_day_may_be_written_as_the_logs_times_are(configure, tmp_path, text, keys):
    (tmp_path / "through.txt").write_text(text)
    assert read_complete_through(configure(labels=keys, timezone=PACIFIC)) == date(2026, 9, 30)


@pytest.mark.parametrize("nothing", ["0", "0.0", "00000000", "00/00/0000", "0000-00-00T00:00:00Z", "False"])
def test_an_exports_placeholder_is_no_date(feed, nothing):
    events = feed(log(nothing, "2026-01-16T00:00Z", nothing))
    assert (utc(events), len(events.undated)) == (["2026-01-16T00:00:00"], 2)


@pytest.mark.parametrize("plan", ['said "too dear", left', 'the "pro" plan', '15"'])
def test_backslashes_before_quotes_are_declared_and_never_misread(deliver, plan):
    escaped = plan.replace('"', '\\"')
    text = f'customer_id,plan,score,spend\na,"{escaped}",0.5,1\nb,"{escaped}",0.2,2\n'
    with pytest.raises(NeedsSetting, match=r'batches\.escape = "backslash"'):
        deliver(text)
    assert deliver(text, escape="backslash").batch.categorical["plan"].labels == (plan,)


def test_a_backslash_that_ends_a_value_is_text_by_default(deliver):
    assert deliver('customer_id,plan,score,spend\na,"C:\\",0.5,1\n').batch.categorical["plan"].labels == ("C:\\",)


def test_a_unix_time_that_a_spreadsheet_rounded_is_refused(feed):
    with pytest.raises(SourceError, match="has rounded it"):
        feed(log("1.76858E+09"), time_unit="s")


def test_a_time_column_that_is_empty_throughout_is_named_as_the_cause(feed):
    with pytest.raises(SourceError, match=r"'occurred_at' of labels\.csv is empty in all 10 rows"):
        feed(log(*["", "0"] * 5))
