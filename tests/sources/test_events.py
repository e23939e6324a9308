import os
import subprocess
import sys
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.reports.text.sentences import say
from evalcore.rules.batch import customer_keys
from evalcore.sources.events import read_contacts
from evalcore.sources.feed import labels_fingerprint, read_complete_through

HEADER = "customer_id,occurred_at\n"


def log(*times):
    return HEADER + "".join(f'C-100{row},"{time}"\n' for row, time in enumerate(times))


def utc(events):
    return events.at.astype("datetime64[m]").astype(str).tolist()


ONE_INSTANT = [
    "2026-10-05T16:00:00Z",
    "2026-10-06T00:00:00+08:00",
    "2026-10-06 00:00:00+08",
    "2026-10-05 10:30:00 -0530",
    "2026-10-05 16:00:00 UTC",
    "2026-10-06 00:00:00",
    "2026-10-06T00:00:00.000000400",
    "2026-10-06",
    "2026/10/6 0:00",
    "2026/10/06 12:00 AM",
    "2026.10.06",
    "2026年10月6日",
    "２０２６-10-06",
    "20261006",
]


@pytest.mark.parametrize("times", [*([time] for time in ONE_INSTANT), ONE_INSTANT[:3] + ONE_INSTANT[7:8], ONE_INSTANT])
def test_every_spelling_of_a_time_is_one_instant_alone_or_mixed(feed, times):
    assert feed(log(*times)).at.astype(str).tolist() == ["2026-10-05T16:00:00.000000"] * len(times)


@pytest.mark.parametrize(
    "value",
    [
        pd.Timestamp("2026-10-06").as_unit("ns") + pd.Timedelta(1),
        pd.Timestamp("2026-10-05 12:00", tz="America/New_York"),
        date(2026, 10, 6),
        20261006,
    ],
)
def test_parquets_own_times_are_local_unless_they_have_a_zone(feed, value):
    assert utc(feed(pd.DataFrame({"customer_id": ["a"], "occurred_at": [value]}))) == ["2026-10-05T16:00"]


def test_excels_own_dates_mix_with_typed_ones(feed):
    cells = [date(2026, 10, 6), datetime.fromisoformat("2026-10-06 08:30"), "07/10/2026"]
    events = feed([["customer_id", "occurred_at"], *enumerate(cells)], date_format="%d/%m/%Y")
    assert utc(events) == ["2026-10-05T16:00", "2026-10-06T00:30", "2026-10-06T16:00"]


@pytest.mark.parametrize(("form", "left"), [("%d/%m/%Y", "25/10/2026"), ("%m/%d/%Y %H:%M", "10/25/2026 08:00")])
def test_dates_that_a_spreadsheet_half_converted_are_refused(feed, form, left):
    cells = [left, date(2026, 10, 10), date(2026, 4, 10), None]
    with pytest.raises(SourceError, match=r"1 unreadable cell.*row 4 of labels\.xlsx.*look swapped"):
        feed([["customer_id", "occurred_at"], *enumerate(cells)], date_format=form)


@pytest.mark.parametrize("cells", [[date(2026, 10, 4)], [date(2026, 10, 4), date(2026, 10, 13), "25/10/2026"]])
def test_date_cells_stand_where_nothing_points_to_a_swap(feed, cells):
    events = feed([["customer_id", "occurred_at"], *enumerate(cells)], timezone="UTC", date_format="%d/%m/%Y")
    assert (len(events.at), utc(events)[0]) == (len(cells), "2026-10-04T00:00")


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2026-03-08"),
        ("America/New_York", "2026-11-01"),
        ("America/Santiago", "2026-09-06"),
        ("Australia/Lord_Howe", "2026-04-05"),
        ("Europe/London", "2050-03-27"),
    ],
)
def test_local_times_on_a_clock_change_night_agree_with_the_standard_library(feed, zone, day):
    times = [datetime.fromisoformat(day) + timedelta(minutes=minute) for minute in range(-60, 300, 7)]
    expected = sorted(time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).replace(tzinfo=None) for time in times)
    assert feed(log(*times), timezone=zone).at.tolist() == expected


@pytest.mark.parametrize(
    ("form", "times", "expected"),
    [
        ("%d/%m/%Y", ["01/09/2026", "1/9/2026 8:30"], ["2026-09-01T00:00", "2026-09-01T08:30"]),
        ("%m/%d/%Y %I:%M %p", ["01/09/2026", "01/09/2026 1:05 PM"], ["2026-01-09T00:00", "2026-01-09T13:05"]),
        ("%d %b %Y %H:%M %z", ["1 Sep 2026 08:00 +0800", "2026-09-02"], ["2026-09-01T00:00", "2026-09-02T00:00"]),
        ("%Y-%d-%m", ["2026-01-09"], ["2026-09-01T00:00"]),
    ],
)
def test_a_declared_format_settles_day_and_month(feed, form, times, expected):
    assert utc(feed(log(*times), timezone="UTC", date_format=form)) == expected


@pytest.mark.parametrize(
    ("form", "time"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", "2026-10-04T06:00:00Z"),
        ("%d/%m/%Y %H:%M UTC", "04/10/2026 06:00 UTC"),
        ("%a %b %d %H:%M:%S GMT %Y", "Sun Oct 04 06:00:00 GMT 2026"),
        ("%d/%m/%Y %H:%M %Z", "04/10/2026 06:00 UTC"),
        ("%d/%m/%Y %H:%M+00:00", "04/10/2026 06:00+00:00"),
        ("%d/%m/%Y %H:%M -0530", "04/10/2026 00:30 -0530"),
        ("%d/%m/%Y %H:%M GMT+2", "04/10/2026 08:00 GMT+2"),
        ("%d/%m/%Y %H:%M GMT%z", "04/10/2026 08:00 GMT+0200"),
        ("%d/%m/%Y %H:%M UTC", "04/10/2026 14:00"),
        ("%d-%m-20%y %H:%M", "04-10-2026 14:00"),
        ("%d/%m/%Y %H:%M (GMT +02:00)", "04/10/2026 08:00 (GMT +02:00)"),
        ("%Y-%m-%d %H-%M-00", "2026-10-04 14-00-00"),
        ("%d%b%Y:%H:%M:%S", "04OCT2026:14:00:00"),
        ("%Y-%m-%d-%H.%M.%S", "2026-10-04-14.00.00"),
        ("%H:%M %d/%m/%Y", "14:00 04/10/2026"),
        ("%m/%d/%Y %H:%M %p", "10/04/2026 02:00 PM"),
        ("%m/%d/%Y %H:%M %p", "10/04/2026 14:00 PM"),
    ],
)
def test_a_declared_format_keeps_the_zone_and_the_half_of_the_day(feed, form, time):
    assert utc(feed(log(time), date_format=form)) == ["2026-10-04T06:00"]


@pytest.mark.parametrize("form", ["DD/MM/YYYY", "mixed", "%d/%d/%Y", "%Q"])
def test_a_format_that_is_not_strptime_is_a_config_mistake(feed, form):
    with pytest.raises(UsageError, match=r"labels\.date_format"):
        feed(log("01/09/2026"), date_format=form)


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("01/09/2026", 'Set labels.date_format to "%d/%m/%Y" or "%m/%d/%Y"'),
        ("46266", "bare number"),
        ("2026-02-30", "not a real date"),
        ("2026-09-01 25:00", "not a real date"),
        ("2026-09-01 10:00 EST", "did not go by EST"),
        ("now", "not a real date"),
    ],
)
def test_an_unreadable_time_stops_the_read_and_names_column_line_and_cause(feed, time, cause):
    with pytest.raises(SourceError, match=r"'occurred_at' has 1 unreadable cell.*line 3 of labels\.csv") as caught:
        feed(log("2026-09-01", time))
    assert cause in str(caught.value)
    assert "C-100" not in str(caught.value)


def test_events_come_oldest_first_and_rows_with_no_id_or_time_are_counted(feed):
    events = feed(HEADER + "007,2026-09-03\n,2026-09-01\n7,2026-09-02\nb,\nc,NULL\n007,9999-12-31\n")
    np.testing.assert_array_equal(events.keys, customer_keys(["7", "007"]))
    assert tuple(map(say, events.notes)) == (
        "Passed over 1 row with no customer_id, at line 3 of labels.csv.",
        "Passed over 3 rows with no occurred_at, the first at line 5 of labels.csv.",
    )


@pytest.mark.parametrize("content", [HEADER, HEADER.strip(), [["customer_id", "occurred_at"]]])
def test_a_header_alone_is_no_events(feed, content):
    events = feed(content)
    assert (len(events.keys), events.at.dtype, events.notes) == (0, "datetime64[us]", ())


def test_a_mangled_id_stops_the_read(feed):
    with pytest.raises(SourceError, match=r"'customer_id'.*line 2.*Export the ids as text"):
        feed(HEADER + "9.87654E+11,2026-09-01\n")


def test_an_absent_column_names_its_key_and_the_choices(feed):
    with pytest.raises(SourceError, match=r"labels\.occurred_at to one of its own: 'cancelled_at'"):
        feed("customer_id,cancelled_at\na,2026-09-01\n")


@pytest.mark.parametrize(("cells", "value"), [(["closed", " Suspended", ""], "suspended"), (["0", "1", ""], "true")])
def test_suspensions_are_marked_by_the_declared_values(feed, cells, value):
    rows = "".join(f"c{day},2026-09-0{day},{cell}\n" for day, cell in enumerate(cells, 1))
    rule = {"column": "status", "values": [value], "rule": "exclude"}
    assert feed("customer_id,occurred_at,status\n" + rows, suspended=rule).suspended.tolist() == [False, True, False]


def test_a_contact_log_is_read_under_its_own_keys(configure, save):
    section = {"path": save("calls", "who;when\n007;01.09.2026\n"), "customer_id": "who", "contacted_at": "when"}
    assert utc(read_contacts(configure(contact_log=section | {"date_format": "%d.%m.%Y"}))) == ["2026-08-31T16:00"]
    with pytest.raises(SourceError, match=r"contact_log\.date_format"):
        read_contacts(configure(contact_log=section))


@pytest.mark.parametrize(
    "text", ["2026-09-30", "\ufeff 2026-09-30\r\n", "2026/9/30", "30.09.2026", "2026-09-30 23:59:59+08:00"]
)
def test_the_complete_day_is_read_from_its_file(configure, tmp_path, text):
    (tmp_path / "through.txt").write_text(text, encoding="utf-8")
    assert read_complete_through(configure(labels={"date_format": "%d.%m.%Y"})) == date(2026, 9, 30)


@pytest.mark.parametrize(
    ("form", "text", "day"),
    [
        (None, "2026-11-30 03:00:00", 29),
        ("%Y-%m-%d %H:%M:%S", "2026-11-30 03:00:00", 29),
        ("%d/%m/%Y", "30/11/2026 03:00", 29),
        ("%d/%m/%Y %H:%M", "30/11/2026", 30),
        ("%d/%m/%Y %H:%M %p", "30/11/2026 11:59 PM", 30),
        (None, "2026-11-29T16:30:00Z", 29),
        ("%Y-%m-%dT%H:%M:%SZ", "2026-11-29T16:30:00Z", 29),
        ("%d/%m/%Y %H:%M %Z", "29/11/2026 16:30 UTC", 29),
    ],
)
def test_part_of_a_day_is_not_complete_with_or_without_a_declared_format(configure, tmp_path, form, text, day):
    (tmp_path / "through.txt").write_text(text)
    assert read_complete_through(configure(labels={"date_format": form})) == date(2026, 11, day)


@pytest.mark.parametrize("text", ["", "01/09/2026", "2026-09-29\n2026-09-30", "2026-09-31"])
def test_a_complete_day_in_doubt_is_refused(configure, tmp_path, text):
    (tmp_path / "through.txt").write_text(text)
    with pytest.raises(SourceError, match=r"through\.txt.*labels\.date_format"):
        read_complete_through(configure())


def test_the_fingerprint_changes_even_with_an_edit_that_keeps_size_and_time(configure, save, tmp_path):
    with pytest.raises(NotDelivered, match=r"labels\.path"):
        labels_fingerprint(configure())
    path = tmp_path / save("labels", "a")
    before, written = labels_fingerprint(configure()), path.stat()
    assert labels_fingerprint(configure()) == before
    time.sleep(0.02)  # file times move in ticks
    save("labels", "b")
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert labels_fingerprint(configure()) != before
    assert labels_fingerprint(configure(labels={"path": None, "query": "SELECT 1"})) is None


def test_asking_how_far_the_feed_reaches_loads_no_array_library():
    script = "import sys, evalcore.sources.feed; print({'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("subscriptions", "leaves"),
    [
        (["01-01,01-10"], ["01-10"]),
        (["01-01,"], []),
        (["01-01,01-10", "01-05,"], []),
        (["01-01,01-20", "01-05,01-10"], ["01-20"]),
        (["01-01,01-10", "01-01,01-10"], ["01-10"]),
        (["01-01,01-10", "01-10 18:00,01-25"], ["01-25"]),
        (["01-01,01-10", "01-11,"], []),
        (["01-01,01-10", "01-20,01-25"], ["01-10", "01-25"]),
        (["01-01,01-10", "03-01,"], ["01-10"]),
        (["01-01,01-10", "02-01,01-20"], ["01-10"]),
        (["01-01,01-10", ","], ["01-10"]),
        ([",01-10"], ["01-10"]),
    ],
)
def test_churn_is_the_end_of_the_last_running_subscription(feed, subscriptions, leaves):
    rows = [",".join(["a", *(time and f"2026-{time}" for time in row.split(","))]) for row in subscriptions]
    content = "\n".join(["customer_id,began,occurred_at", "b,2025-01-01,", *reversed(rows)])
    events = feed(content, started_at="began", timezone="UTC")
    assert utc(events) == [f"2026-{day}T00:00" for day in leaves]


def test_subscriptions_need_their_start_column_and_churn_as_an_event(feed):
    with pytest.raises(SourceError, match=r"labels\.started_at"):
        feed(log("2026-01-01"), started_at="began")
    with pytest.raises(UsageError, match=r"labels\.started_at"):
        feed(log("2026-01-01"), started_at="began", churn_is="no_event")
