import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcore.errors import SourceError
from evalcore.reports.text.sentences import say
from evalcore.rules.records.facts import fact
from evalcore.sources import limits
from evalcore.sources.batches import read_batch

HEADER, FIRST, SECOND = "customer_id,score,spend,plan\n", "C-1001,0.25,12,家庭\n", "C-1002,0.5,3.5,pro plus\n"
BODY = FIRST + SECOND
CLEAN = HEADER + BODY
ROWS = [["customer_id", "score", "spend", "plan"], ["C-1001", 0.25, 12, "家庭"], ["C-1002", 0.5, 3.5, "pro plus"]]

SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "a header in words": "Customer ID, SCORE ,Spend,Plan\n" + BODY,
    "spaces and quotes": CLEAN.replace(",", ", ").replace("pro plus", '"pro plus"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on the rows only": HEADER + BODY.replace("\n", ",\n"),
    "a trailing separator on the header only": HEADER.replace("\n", ",\n") + BODY,
    "empty rows around": "\n\n" + CLEAN + "\n,,,\n  \n",
    "a remark over two lines": HEADER[:-1] + ",remark\n" + FIRST[:-1] + ',"a\nb, c, d, e, f"\n' + SECOND[:-1] + ",\n",
    "a sheet": ROWS,
    "a sheet away from the corner": [[], *([None, *row] for row in ROWS)],
}
NOTED = {
    "2 rows above the header": "Scores, week 36\r\n\r\nexported;today\r\n" + CLEAN,
    "1 row above the header": "sep=;\n" + CLEAN.replace(",", ";"),
    "1 row of units or remarks, at line 2": HEADER + ",%,EUR,\n" + BODY,
    "1 row with nothing in the columns read, at line 3": HEADER + FIRST + ",,,\n" + SECOND,
    "1 row repeating the header, at line 3": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "1 row of totals, at line 4": CLEAN + "Total,0.75,15.5,\n\n",
    "of totals, at line 4": CLEAN + "Average,0.375,7.75,\n",
    "totals, at line 4": CLEAN + "Total (2),0.75,15.5,\n",
    "3 rows of totals, the first at line 4": CLEAN + "Total,0.75,15.5,\nAverage,0.375,7.75,\nMax,0.5,12,\n",
    "2 rows of totals, the first at line 4": f"name,{HEADER}a,{FIRST}b,{SECOND}Total,2,0.75,15.5,\nMean,,0.4,7.75,\n",
    "'Cover' in scores.xlsx, and read only the sheet 'Data'": {"Cover": [["Weekly score"]], "Data": ROWS},
    "a footer, at line 4": CLEAN + "(2 rows)\n",
    "1 row of totals, at row 4": [*ROWS, [None, 0.75, 15.5, "合计"]],
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_files_batch(deliver, name):
    delivery = deliver(SAME[name])
    assert delivery.batch.digest() == deliver(CLEAN).batch.digest()
    assert (delivery.unreadable, delivery.notes) == ((), ())


@pytest.mark.parametrize("note", NOTED)
def test_what_is_passed_over_is_noted(deliver, note):
    delivery = deliver(NOTED[note])
    assert delivery.batch.digest() == deliver(CLEAN).batch.digest()
    assert [note in say(noted) for noted in delivery.notes] == [True]


def test_a_row_that_only_lacks_its_id_or_is_called_total_stays_in_the_batch(deliver):
    delivery = deliver(HEADER + ",0.5,1,pro\nTotal,0.5,1,pro\nC-1003,0.5,1,Total\n")
    assert sorted(delivery.batch.ids.to_pylist()) == ["", "C-1003", "Total"]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (HEADER + FIRST + "Max,0.5,1,pro\n", ["C-1001", "Max"]),
        (HEADER + "Max,0.5,1,pro\nTotal,0.5,1,\n", ["Max"]),
        ("name,customer_id,score\nShell,1,0.5\nTotal,2,0.5\n", ["1", "2"]),
        ("plan,customer_id,score\nAverage,a,0.5\npro,b,0.5\nAverage,,0.5\n", ["", "a", "b"]),
        ("plan,customer_id,score\nAverage,0,0.5\npro,1,0.5\nAverage,2,0.5\n", ["0", "1", "2"]),
    ],
)
def test_a_last_customer_who_only_resembles_a_summary_stays(deliver, content, ids):
    assert sorted(deliver(content).batch.ids.to_pylist()) == ids


def test_line_numbers_count_the_lines_that_were_passed_over(deliver):
    (fault,) = deliver("Title\n\n" + HEADER + "   \n" + FIRST + "\nC-1002,high,1,pro\n").unreadable
    assert fault.explanation.values["place"] == fact("place.line", number=7, origin="scores.csv")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_chinese_headers_are_read_in_a_declared_encoding_which_is_never_guessed(deliver, encoding):
    content = ("客户编号,流失概率,spend,plan\n" + BODY).encode(encoding)
    names = {"customer_id": "客户编号", "score": "流失概率"}
    assert deliver(content, encoding=encoding, **names).batch.digest() == deliver(CLEAN).batch.digest()
    with pytest.raises(SourceError, match=r"batches\.encoding"):
        deliver(content, **names)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "scores.csv is empty"),
        ([], "scores.xlsx is empty"),
        (BODY, "has no header"),
        (CLEAN + "C-1003,0.", "Line 4 of scores.csv has 2 cells where 4 are expected.*cut short"),
        (HEADER + "C-1001,0,25,12,pro\n", "Line 2 of scores.csv has 5 cells.*decimal comma"),
        (HEADER + 'C-1003,0.5,1,"pro\n' + BODY, "A quote at line 2 of scores.csv is not closed"),
        (HEADER + 'C-1003,0.5,"1,pro\n' + BODY, "Line 2 of scores.csv .* unclosed quote"),
        ("customer_id,score,score\nC-1001,0.1,0.2\n", "Columns 2 and 3 of scores.csv are both named 'score'"),
        ("customer_id,score\nC-1001,0.1\n".encode("utf-16-le"), "batches.encoding"),
        ({"Week 1": ROWS, "Week 2": ROWS}, "Set batches.sheet to one of .'Week 1', 'Week 2'."),
    ],
)
def test_a_file_with_no_one_reading_is_refused_with_the_cause_and_no_id(deliver, content, message):
    with pytest.raises(SourceError, match=message) as caught:
        deliver(content)
    assert "C-100" not in str(caught.value)


def test_a_declared_sheet_is_read_and_a_wrong_name_is_told_the_choices(deliver):
    sheets = {"Week 1": ROWS, "Week 2": ROWS[:2]}
    assert len(deliver(sheets, sheet="Week 2").batch) == 1
    with pytest.raises(SourceError, match=r"no sheet 'Week 3'.*'Week 2'"):
        deliver(sheets, sheet="Week 3")


LOG = [["customer_id", "occurred_at"], ["C-1001", "2026-10-04"]]


@pytest.mark.parametrize(
    "rest",
    [
        [["C-1002", "2026-10-05"]],
        [["Customer", "occurred_at"], ["C-1002", "2026-10-05"]],
        [["South"], [], ["When", "Why", "Who"], ["05/10/2026", "price", "C-1002"]],
    ],
)
def test_a_sheet_that_continues_the_table_under_another_header_or_none_is_not_dropped(feed, rest):
    sheets = {"North": LOG, "South": rest}
    with pytest.raises(SourceError, match=r"Set labels\.sheet to one of \['North', 'South'\]"):
        feed(sheets)
    events = feed(sheets, sheet="North")
    assert (len(events.at), events.notes) == (1, ())


@pytest.mark.parametrize("customer", ["C-1001", 1001, "maria"])
@pytest.mark.parametrize(
    "notes",
    [
        [["Column", "Meaning"], ["customer_id", "The account"], ["occurred_at", "When, as in 2026-10-04"]],
        [["Exported", "2026-10-05"], ["Rows", 1]],
    ],
)
def test_a_sheet_of_notes_is_named_and_passed_over(feed, customer, notes):
    events = feed({"Readme": notes, "Log": [LOG[0], [customer, "2026-10-04"]]})
    assert len(events.at) == 1
    assert events.notes == (fact("passed_over.sheets", sheets=("Readme",), origin="labels.xlsx", chosen="Log"),)


@pytest.fixture
def edited(configure, save, tmp_path, sunday):
    def read(edit):
        file = tmp_path / save("scores", ROWS)
        workbook = openpyxl.load_workbook(file)
        edit(workbook["Scores"])
        workbook.save(file)
        return read_batch(configure(batches={"path": file.name}), sunday)

    return read


def test_a_merged_cell_gives_its_value_to_each_row(edited):
    assert edited(lambda sheet: sheet.merge_cells("C2:C3")).batch.numeric["spend"].tolist() == [12, 12]


def test_a_hidden_copy_is_named_and_passed_over(edited):
    def hide_a_copy(sheet):
        sheet.parent.copy_worksheet(sheet).sheet_state = "hidden"

    (note,) = edited(hide_a_copy).notes
    assert note == fact("passed_over.sheets", sheets=("Scores Copy",), origin="scores.xlsx", chosen="Scores")


def test_one_cell_in_the_far_corner_of_a_sheet_is_refused_before_it_fills_memory(edited):
    with pytest.raises(SourceError, match="Delete stray cells"):
        edited(lambda sheet: sheet.cell(1_000_000, 16_000, "x"))


@pytest.mark.parametrize("content", [CLEAN, ROWS, pd.DataFrame(ROWS[1:], columns=ROWS[0])])
@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS", "BYTES"])
def test_a_source_past_a_limit_is_refused(deliver, monkeypatch, content, limit):
    monkeypatch.setattr(limits, limit, 1)
    monkeypatch.setattr(limits, "BY_COLUMN", 1)
    with pytest.raises(SourceError, match="more than the limit of 1 "):
        deliver(content)


def test_a_small_workbook_that_expands_hugely_is_refused(configure, tmp_path, sunday, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (10**6 + 1))
    with pytest.raises(SourceError, match="expands past the limit"):
        read_batch(configure(batches={"path": "a.xlsx"}), sunday)


def test_a_small_parquet_file_that_expands_hugely_is_refused(configure, tmp_path, sunday):
    ids = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 100_000])
    pq.write_table(pa.table({"customer_id": ids}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(SourceError, match=r"more than the limit of .* bytes"):
        read_batch(configure(batches={"path": "a.parquet"}), sunday)


@pytest.mark.parametrize(
    "content",
    [
        "maria.garcia,Oct 4\nmaria.lopez,Oct 5\n",
        "maria.garcia,4 Oct\n",
        "Account,Cancelled,,\nmaria.garcia,Oct 4,price,phone\n",
        "maria,,moved\nbob,2026-10-05,price\n",
        "bob,2026-10-04,price\nmaria,unknown,moved\neve,2026-10-05,price\n",
        "maria1,unknown\nbob2,2026-10-05\n",
        "maria,2026-10-04,occurred at\n",
        '{"customer_id":"maria","occurred_at":"soon"}\n{"customer_id":"bob","occurred_at":"soon"}\n',
        [["maria", "Oct 4"], ["bob", "Oct 5"]],
    ],
)
def test_a_row_of_data_is_never_quoted_as_the_header(feed, content):
    with pytest.raises(SourceError, match="no header that names 'customer_id' or 'occurred_at'") as caught:
        feed(content)
    assert "maria" not in str(caught.value)


def test_a_header_of_other_names_above_values_is_offered(feed):
    with pytest.raises(SourceError, match=r"labels\.occurred_at to one of its own: .*'Datum'"):
        feed("Export\nKunde,Datum,Margin 2025\nmaria,04 Oct 2026,7\n")


def test_a_summary_sheet_beside_ids_that_are_numbers_is_no_more_of_the_table(feed):
    log = [["customer_id", "occurred_at"], [1001, "2026-10-04"], [1002, "2026-10-05"]]
    assert len(feed({"Log": log, "Summary": [["rows", "exported"], [2, "2026-10-06"]]}).at) == 2
