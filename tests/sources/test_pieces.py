"""A log that is read in many pieces gives the events, notes and refusals of one that is read whole."""

import csv
import gzip
import io
import os
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.batch import customer_keys
from evalcore.rules.records.facts import fact
from evalcore.rules.utf8 import utf8_of
from evalcore.sources import growing, limits
from evalcore.sources.cells.id_codes import IdCodes, fingerprints
from evalcore.sources.events import read_labels
from evalcore.sources.formats import any_file, parquet_file, text_blocks
from evalcore.sources.reader import read_pieces
from evalcore.sources.time_order import sort_by_time

HEADER = "customer_id,occurred_at,remark\n"


def rows(count, remark="", customer="c{}"):
    return "".join(
        f"{customer.format(n % 37)},2026-03-{1 + n * 7 % 31:02} 02:{n % 60:02}:00,{remark}\n" for n in range(count)
    )


def in_small_pieces(patch):
    patch.setattr(any_file, "_PIECE_BYTES", 1001)
    patch.setattr(text_blocks, "_TAIL_BYTES", 100)
    patch.setattr(parquet_file, "_PIECE_ROWS", 17)


def pieces_of(config):
    return read_pieces(config, config.labels, section="labels", wanted=["customer_id"])


def outcome(config):
    """The events as plain values, or the error's text."""
    try:
        events = read_labels(config)
    except SourceError as error:
        return str(error)
    arrays = (events.keys, events.at, events.suspended, events.undated, events.unnamed)
    return events.notes, events.ids.to_pylist(), [array.tolist() for array in arrays]


@pytest.fixture
def both_ways(configure, save):
    """Reads a log whole and in pieces, requires the same of both, and gives that."""

    def read(content, **labels):
        config = configure(labels={"path": save("labels", content)} | labels, timezone="Europe/Berlin")
        whole = outcome(config)
        with pytest.MonkeyPatch.context() as patch:
            in_small_pieces(patch)
            assert outcome(config) == whole
            if not isinstance(whole, str):
                assert len(list(pieces_of(config))) > 3
        return whole

    return read


def test_rows_that_are_passed_over_are_counted_across_pieces(both_ways):
    odd = ",,\n" + HEADER + "NULL,2026-03-01,\nc1,,\n"
    text = "Purchases\n" + HEADER + ",local,\n" + (odd + rows(90)) * 3 + "Total,,\n" + ",,\n" * 900
    notes, ids, _ = both_ways(text)
    counted = {note.values["kind"].code: note.values["count"] for note in notes if "count" in note.values}
    assert counted == {"rows.empty": 3, "rows.header": 3, "rows.blank_in": 3} and len(ids) == 270
    assert notes[-1].values["place"] == fact("place.line", number=7, origin="labels.csv")


def test_a_totals_row_that_counts_the_rows_counts_those_of_every_piece(both_ways):
    text = "kind," + HEADER + "".join(f"sale,{row}\n" for row in rows(300).splitlines()) + "Total,300,,\n"
    notes, ids, _ = both_ways(text)
    assert [note.values["kind"].code for note in notes] == ["rows.totals"] and len(ids) == 300


@pytest.mark.parametrize("remark", ['"one\ntwo"', '"say ""hi""\n""there"""', '5" disk', '""', '"é\r\n中"'])
def test_no_piece_ends_inside_a_quoted_value(both_ways, remark):
    notes, ids, _ = both_ways(HEADER + rows(100, remark) + rows(5, '"ends in,"') + rows(100, '"a\nb"'))
    assert (notes, len(ids)) == ((), 205)


@pytest.mark.parametrize("escape", [None, "\\"])
def test_a_cut_falls_between_two_rows_of_any_text(monkeypatch, escape):
    monkeypatch.setattr(text_blocks, "_TAIL_BYTES", 1)
    rng, cuts = np.random.default_rng(0), 0

    def parsed(text):
        return list(csv.reader(io.StringIO(text, newline=""), escapechar=escape))

    for _ in range(3000):
        text = "".join(rng.choice(list('aa""",\n\n\\'), 30))
        end = text_blocks._end_of_a_row(text.encode())
        assert parsed(text[:end]) + parsed(text[end:]) == parsed(text)
        cuts += bool(end)
    assert cuts > 2000


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ("c1,soon,\n", r"has 2 unreadable cells.*line 202 "),
        ("1.2E+15,2026-03-01,\n", r"has 2 unreadable cells.*line 202 "),
        ("c1,2026-03-01,a,b\n", "Line 202 of labels.csv has 4 cells"),
        ('c1,2026-03-01,"open\n', "line 202 of labels.csv is not closed"),
    ],
)
def test_a_refusal_names_the_first_place_and_counts_every_piece(both_ways, bad, expected):
    with pytest.raises(SourceError, match=expected):
        raise SourceError(both_ways(HEADER + (rows(200) + bad) * 2 + rows(200)))


def test_ids_keep_their_zero_decimals_if_another_piece_has_real_ones(both_ways):
    assert "7" in both_ways(HEADER + rows(300, customer="{}.0"))[1]
    assert "7.0" in both_ways(HEADER + rows(300, customer="{}.0") + "12.1,2026-03-01,\n")[1]


def test_a_swap_of_day_and_month_is_judged_on_the_whole_column(both_ways):
    half_converted = HEADER + "a,2026-02-03,\n" * 300 + "a,13/03/2026,\n" * 300
    assert "300 unreadable cells" in both_ways(half_converted, date_format="%d/%m/%Y")
    assert len(both_ways(half_converted + "a,2026-03-14,\n", date_format="%d/%m/%Y")[1]) == 601


def test_where_may_keep_nothing_of_some_pieces_but_not_of_all(both_ways):
    text = "Title\n" + HEADER + rows(200, "refund") + rows(20, "sale") + rows(1, "refund") + "c1,,sale\n"
    notes, ids, _ = both_ways(text, where={"remark": ["sale"]})
    assert len(ids) == 20 and notes[1].values["place"].values["number"] == 224
    assert "keeps none of the 222 rows" in both_ways(text, where={"remark": ["gift"]})


@pytest.mark.parametrize(("written", "declared"), [("utf-16", "utf-16"), ("utf-16-le", "utf-16"), ("gb18030",) * 2])
def test_a_character_may_straddle_two_blocks(both_ways, written, declared):
    text = HEADER + rows(300, customer="客户{}")
    assert both_ways(text.encode(written), encoding=declared) == both_ways(text)


def test_a_late_byte_in_another_encoding_is_refused(both_ways):
    assert "labels.encoding" in both_ways((HEADER + rows(300) + "é,2026-03-01,\n").encode("cp1252"))


def test_parquet_is_read_in_pieces_too(both_ways):
    frame = pd.read_csv(io.StringIO(HEADER + rows(100) + ",2026-03-01 00:00:00,\n"), parse_dates=["occurred_at"])
    notes, ids, _ = both_ways(frame.drop(columns="remark"))
    assert len(ids) == 100 and notes[0].values["place"].values["number"] == 101


def test_compressed_parts_are_read_in_pieces(configure, tmp_path, monkeypatch):
    (tmp_path / "log").mkdir()
    for name in ("a", "b"):
        (tmp_path / "log" / f"{name}.csv.gz").write_bytes(gzip.compress((HEADER + (rows(150) + HEADER) * 2).encode()))
    config = configure(labels={"path": "log"})
    whole = outcome(config)
    in_small_pieces(monkeypatch)
    assert outcome(config) == whole and len(whole[1]) == 600
    assert [note.values["count"] for note in whole[0]] == [4]


def test_a_log_past_the_limit_is_refused_as_soon_as_it_passes_it(configure, save, monkeypatch):
    in_small_pieces(monkeypatch)
    monkeypatch.setattr(limits, "ROWS", 2000)
    read = []
    with pytest.raises(SourceError, match="limit of 2,000 rows"):
        read.extend(map(len, pieces_of(configure(labels={"path": save("labels", HEADER + rows(3000))}))))
    assert 0 < sum(read) <= 2000


@pytest.mark.parametrize(
    ("limit", "rest", "expected"),
    [("BYTES", rows(3000), "limit of 5,000 bytes"), ("LINE_BYTES", "x" * 9000, "row of over 5,000 bytes")],
    ids=["size", "line"],
)
def test_a_compressed_log_is_held_to_the_limits_of_its_text(configure, tmp_path, monkeypatch, limit, rest, expected):
    in_small_pieces(monkeypatch)
    monkeypatch.setattr(limits, limit, 5000)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress((HEADER + rows(100) + rest).encode()))
    assert expected in outcome(configure(labels={"path": "log.csv.gz"}))


@pytest.mark.parametrize("anew", ["", rows(80, customer="d{}")], ids=["shorter", "as long"])
def test_a_log_that_is_written_anew_while_it_is_read_is_refused(configure, save, tmp_path, monkeypatch, anew):
    in_small_pieces(monkeypatch)
    path = save("labels", HEADER + rows(80))
    os.utime(tmp_path / path, (0, 0))
    pieces = pieces_of(configure(labels={"path": path}))
    next(pieces)
    save("labels", HEADER + anew)
    with pytest.raises(NotDelivered):
        list(pieces)


@pytest.mark.parametrize("span", [10**3, 10**14, 10**16])
def test_events_are_in_the_exact_order_of_time_and_ties_in_that_of_the_file(feed, span):
    rng = np.random.default_rng(span)
    microseconds = 10**15 + rng.integers(0, span, 5)[rng.integers(0, 5, 3000)] + rng.integers(0, 9, 3000)
    ids = np.array([f"c{number}" for number in range(3000)])
    events = feed(pd.DataFrame({"customer_id": ids, "occurred_at": microseconds.view("datetime64[us]")}), "UTC")
    order = np.argsort(microseconds, kind="stable")
    assert events.at.view(np.int64).tolist() == microseconds[order].tolist()
    assert events.keys.tolist() == customer_keys(ids[order].tolist()).tolist()


@pytest.mark.parametrize("moved", [0, 1, 2, 40])
def test_a_log_with_a_few_rows_out_of_place_is_sorted(moved):
    for seed in range(50):
        rng = np.random.default_rng(seed)
        times, rows = np.sort(rng.integers(0, 500, 3000)), np.arange(3000)
        times[rng.integers(0, 3000, moved)] = rng.integers(-5, 505, moved)
        expected = np.argsort(times, kind="stable")
        sort_by_time(times.view("datetime64[us]"), beside=[rows])
        assert (rows == expected).all() and (np.diff(times) >= 0).all()


def test_every_id_gets_a_code_that_stands_for_its_own_text():
    rng, id_codes, texts, codes = np.random.default_rng(1), IdCodes(), [], []
    pool = pa.array(["x" * (n % 80) + str(n // 80) for n in range(20_000)] + ["", "\0", "a", "a\0"], pa.large_string())
    for size in (0, 10, 3000, 50_000, 50_000):
        piece = pool.take(rng.integers(0, len(pool), size + 1))[1:]
        texts += piece.to_pylist()
        codes += id_codes.codes_of(piece, fingerprints(piece)).tolist()
    assert id_codes.texts().take(codes).to_pylist() == texts
    assert len(id_codes.texts()) == len({"", *texts})


def test_a_growing_array_keeps_its_values_whenever_they_move(monkeypatch):
    monkeypatch.setattr(growing, "_LONG", 20)
    monkeypatch.setattr(limits, "ROWS", 100)
    array = growing.Growing(np.empty(0, int))
    for piece in np.array_split(np.arange(300), [0, 1, 5, 5, 19, 20, 99, 101]):
        array.extend(piece)
    assert array.values.tolist() == list(range(300))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("texts", [[], [""], ["", "a", "客户", ""]])
def test_the_bytes_of_a_slice_of_texts_are_just_its_own(kind, texts):
    utf8, bounds = utf8_of(pa.array(["before", *texts, "after"], kind)[1:-1])
    assert [utf8[start:end].tobytes().decode() for start, end in pairwise(bounds)] == texts
    assert len(utf8) == bounds[-1]
