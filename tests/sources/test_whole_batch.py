"""A batch in parts whose writer leaves no marker is not read while parts of it may be missing."""

import os
import time
from datetime import date, timedelta

import pytest

from evalcore.errors import NotDelivered
from evalcore.sources.batches import read_batch
from evalcore.sources.formats import whole_batch

TODAY = date(2026, 9, 6)
EARLIER = [TODAY - timedelta(weeks=back) for back in (1, 2, 3)]
HOUR, ROWS = 3600, 50
# The keys of [batches], and the name of a part
LAYOUTS = [
    ({"path": "out/{date}"}, "out/{day}/rows-{number}.csv"),
    ({"path": "out/{date}_*.csv"}, "out/{day}_{number}.csv"),
    ({"path": "out", "date_column": "dt"}, "out/dt={day}/part-{number}.csv"),
    ({"path": "out", "date_column": "date"}, "out/year={day.year}/month={day.month}/day={day.day}/{number}.csv"),
]
FOLDER, PART = LAYOUTS[0]


@pytest.fixture
def put(tmp_path):
    """Writes a part, or an empty file if it has no number, as if that was `age` seconds ago."""

    def write(name, number=None, *, day=TODAY, age=HOUR, rows=ROWS):
        path = tmp_path / name.format(day=day, number=number)
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = ["customer_id,score,spend,plan", *(f"c{number}-{row:03},0.5,1,pro" for row in range(rows))]
        path.write_text("" if number is None else "\n".join(lines))
        os.utime(path, (time.time() - age,) * 2)
        return path

    return write


@pytest.fixture
def rows_read(configure):
    return lambda keys, **more: len(read_batch(configure(batches=keys | more), TODAY).batch)


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(whole_batch, "sleep", seconds.append)
    return seconds


@pytest.mark.parametrize(("keys", "name"), LAYOUTS)
def test_a_writer_that_died_before_its_last_part_delivers_nothing(put, rows_read, keys, name):
    for number in range(8):
        put(name, number, day=EARLIER[0])
    for number in range(7):
        put(name, number)
    with pytest.raises(NotDelivered, match="7 of the usual 8 parts"):
        rows_read(keys)
    put(name, 7)
    assert rows_read(keys) == 8 * ROWS


def test_a_marker_vouches_for_a_batch_that_really_shrank_and_that_size_is_then_the_usual(put, rows_read):
    for day, parts in zip((TODAY, *EARLIER), (2, 2, 4, 4), strict=True):
        for number in range(parts):
            put(PART, number, day=day)
    with pytest.raises(NotDelivered, match="2 of the usual 4 parts"):
        rows_read(FOLDER)
    put("out/{day}/_SUCCESS", day=EARLIER[0], age=0)
    assert rows_read(FOLDER) == 2 * ROWS


@pytest.mark.parametrize(("before", "now"), [([50] * 4, [100] * 2), ([50, 50, 2], [50, 50]), ([50, 50], [40, 40])])
def test_fewer_parts_alone_or_fewer_bytes_alone_are_no_sign(put, rows_read, before, now):
    for day, sizes in ((EARLIER[0], before), (TODAY, now)):
        for number, rows in enumerate(sizes):
            put(PART, number, day=day, rows=rows)
    assert rows_read(FOLDER) == sum(now)


@pytest.mark.parametrize(("keys", "name"), [LAYOUTS[0], LAYOUTS[2]])
def test_a_marker_that_earlier_batches_had_is_awaited(put, rows_read, keys, name):
    for day in EARLIER:
        (put(name, 0, day=day).parent / "_SUCCESS").touch()
    part = put(name, 0)
    with pytest.raises(NotDelivered, match="earlier batches have a _SUCCESS"):
        rows_read(keys)
    assert rows_read(keys, success_file=False) == ROWS
    (part.parent / "_SUCCESS").touch()
    assert rows_read(keys) == ROWS


@pytest.mark.parametrize(("keys", "name"), LAYOUTS)
def test_a_part_that_arrives_soon_after_the_others_is_waited_for(put, rows_read, monkeypatch, keys, name):
    put(name, 0, age=0)
    monkeypatch.setattr(whole_batch, "sleep", lambda seconds: seconds > 3 and put(name, 1, age=0))
    with pytest.raises(NotDelivered, match="changed while it was read"):
        rows_read(keys)


@pytest.mark.parametrize(
    ("ages", "wait"),
    [([0, 0], 5), ([10, 2], 22), ([400, 300 + 1], 0), ([HOUR, 1], 4), ([-HOUR], 5), ([HOUR, HOUR], 0)],
)
def test_the_wait_follows_the_writers_pace(put, rows_read, waits, ages, wait):
    for number, age in enumerate(ages):
        put(PART, number, age=age)
    assert rows_read(FOLDER) == len(ages) * ROWS
    assert waits == [pytest.approx(wait, abs=2)]


@pytest.mark.parametrize("keys", [{}, {"success_file": False}])
def test_a_slow_writer_between_two_parts_has_not_delivered(put, rows_read, waits, keys):
    put(PART, 0, age=200), put(PART, 1, age=100)
    with pytest.raises(NotDelivered, match="writer's pace"):
        rows_read(FOLDER | keys)
    assert not waits


def test_a_marker_ends_the_wait_unless_a_copy_wrote_it_first(put, rows_read, waits):
    put("out/{day}/_SUCCESS", age=300), put(PART, 0, age=200), put(PART, 1, age=100)
    with pytest.raises(NotDelivered, match="writer's pace"):
        rows_read(FOLDER)
    put("out/{day}/_SUCCESS", age=0)
    assert (rows_read(FOLDER), waits) == (2 * ROWS, [])


@pytest.mark.parametrize("path", ["out/{date}.csv", "file://TOP/out/{date}.csv"])
def test_a_single_file_is_read_at_once(tmp_path, put, rows_read, waits, path):
    put("out/{day}.csv", 0, age=0), put("out/.other.csv.tmp")
    assert (rows_read({"path": path.replace("TOP", tmp_path.as_posix())}), waits) == (ROWS, [])


@pytest.mark.parametrize(
    "name",
    [".b.csv.Xy12Zw", "_tmp.000001_0", ".part-0-1.inprogress.5f", ".b.csv.tmp", "b.csv.0aF3c9E1", "b.csv.1f.partial"],
)
def test_a_temporary_file_that_is_hidden_or_outside_the_glob_holds_the_batch_back(put, rows_read, name):
    put("out/a.csv", 0), put("out/.a.csv.crc"), put("out/.DS_Store")
    assert rows_read({"path": "out/*.csv"}) == ROWS
    put(f"out/{name}")
    with pytest.raises(NotDelivered, match="temporary file"):
        rows_read({"path": "out/*.csv"})


@pytest.mark.parametrize("name", ["part.{number}.csv", "scores_chunk_{number:03}.csv", "part-{number}.csv"])
def test_a_gap_in_the_part_numbers_holds_the_batch_back(put, rows_read, name):
    for number in (*range(1, 9), 10):
        put(f"out/{name}", number)
    with pytest.raises(NotDelivered, match="no part 9"):
        rows_read({"path": "out"})
    put(f"out/{name}", 9)
    assert rows_read({"path": "out"}) == 10 * ROWS


@pytest.mark.parametrize("name", ["store_{number}.csv", "plan=pro/part.{number}.csv", "chunk-2026090{number}.csv"])
def test_numbers_that_are_no_sequence_may_have_gaps(put, rows_read, name):
    put(f"out/{name}", 2), put(f"out/{name}", 5)
    assert rows_read({"path": "out"}) == 2 * ROWS


def test_shards_wait_for_the_total_in_their_names(put, rows_read):
    name = "out/scores-{number:05}-of-00003.csv"
    put(name, 0), put(name, 1)
    with pytest.raises(NotDelivered, match="2 of the 3 shards"):
        rows_read({"path": "out"})
    put(name, 2)
    assert rows_read({"path": "out"}) == 3 * ROWS


def test_a_folder_that_is_half_overwritten_is_not_a_batch(put, rows_read):
    put("out/a.csv", 0), put("out/b.csv", 1, age=7 * 24 * HOUR)
    with pytest.raises(NotDelivered, match=r"out/b\.csv is much older"):
        rows_read({"path": "out"})
    put("out/b.csv", 1)
    assert rows_read({"path": "out"}) == 2 * ROWS
