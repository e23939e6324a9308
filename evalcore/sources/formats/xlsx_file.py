"""Reads one sheet of a workbook. Its cells become the text that a faithful CSV of it would hold."""

import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from typing import Any, BinaryIO

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from evalcore.errors import NeedsSetting, SourceError
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources import limits
from evalcore.sources.cells.text import as_typed
from evalcore.sources.formats.header import HEAD_ROWS, Rows, find_header, header_rank, kind_of, usual_kinds
from evalcore.sources.formats.margins import without_margins
from evalcore.sources.table import Request, Table, locate, numbered


def read_xlsx(file: BinaryIO, request: Request) -> Table:
    """The requested columns of the sheet that holds the table."""
    try:
        _refuse_huge(file, request.name)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet, notes = _choose_sheet(workbook, request)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError):
        raise SourceError(
            f"{request.name} is not a readable xlsx workbook: it is cut short, has a password or is another format. "
            "Save it again as xlsx or CSV."
        ) from None
    head = _head_of(sheet)
    index = find_header(head, request)
    positions = locate(head[index], request)
    limits.check(request.name, rows=sheet.height, cells=sheet.height * len(positions))
    body = _rows_below(sheet, index)

    def column(position: int) -> pa.ChunkedArray:
        cells = [as_typed(row[position], request.source.decimal) for row in body]
        return pa.chunked_array([pa.array(cells, pa.string())])

    header = tuple(name.strip() for name in head[index])
    columns = {name: column(position) for name, position in positions.items()}
    table = Table(request=request, header=header, columns=columns, places=numbered(index + 2, len(body)), notes=notes)
    first_position = sheet.start[1] if sheet.start else 0
    return without_margins(table, first_column=column(first_position), titles=sum(map(any, head[:index])))


def _rows_below(sheet: CalamineSheet, header_index: int) -> list[list[Any]]:
    """The rows below the header. A cell that is merged down several of them has its value in each."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top > header_index:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return rows[header_index + 1 :]


def _head_of(sheet: CalamineSheet) -> Rows:
    """A sheet's first rows, as text."""
    return [[as_typed(cell) or "" for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]


def _choose_sheet(workbook: CalamineWorkbook, request: Request) -> tuple[CalamineSheet, tuple[Fact, ...]]:
    """The declared sheet, else the one visible sheet that has the table, with a note of those passed over."""
    declared, key = request.source.sheet, f"{request.section}.sheet"
    if declared and declared not in workbook.sheet_names:
        raise SourceError(f"{request.name} has no sheet {declared!r}. Set {key} to one of {workbook.sheet_names}.")
    sheets = {}
    for name in [declared] if declared else workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        if sheet.height:
            sheets[name] = sheet
    visible = [entry.name for entry in workbook.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
    heads = {name: _head_of(sheet) for name, sheet in sheets.items() if declared or name in visible}
    if not heads:
        raise SourceError(f"{request.name} is empty: it has not even a header. Export it again, or correct {key}.")
    chosen, *rivals = _holding_data(heads, request)
    if rivals:
        raise NeedsSetting(
            f"Several sheets of {request.name} hold data. Set {key} to one of {[chosen, *rivals]}, "
            "or put their rows on one sheet if they all count.",
            key,
        )
    others = tuple(name for name in sheets if name != chosen)
    if not others:
        return sheets[chosen], ()
    return sheets[chosen], (fact("passed_over.sheets", sheets=others, origin=request.origin, chosen=chosen),)


def _holding_data(heads: dict[str, Rows], request: Request) -> list[str]:
    """The sheets that best name the wanted columns, and those whose rows look like more of the same."""
    matches = {name: min(2, max(header_rank(row, request)[0] for row in head)) for name, head in heads.items()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1 or len(heads) == 1:
        return best
    head = heads[best[0]]
    index = find_header(head, request)
    kinds = dict(enumerate(usual_kinds(head[index + 1 :])))
    leading = locate(head[index], replace(request, wanted=request.wanted[:2], every_column=False))
    leading_kinds = Counter(kinds.get(position, "blank") for position in leading.values())
    if len(leading) < 2 or "blank" in leading_kinds:
        return best
    return [name for name in heads if name in best or _continues(heads[name], leading_kinds)]


def _continues(head: Rows, leading_kinds: Counter[str]) -> bool:
    """Whether half the rows have cells like the table's id and its time or score, under whatever header.

    Where ids are words or plain numbers, "Exported" or a count beside a date looks like a row too, so it takes three.
    """
    rows = [row for row in head if sum(map(bool, row)) > 1]
    alike = sum(leading_kinds <= Counter(map(kind_of, row)) for row in rows)
    fewest = 1 if "code" in leading_kinds else 3
    return alike >= max(len(rows) / 2, fewest)


def _refuse_huge(file: BinaryIO, origin: str) -> None:
    """Raises if the workbook is past a limit.

    The reader holds every cell of the rectangle that a sheet spans, so one far-off cell can cost gigabytes.
    """
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise SourceError(f"{origin} expands past the limit of {limits.WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for member in archive.namelist():
            if re.search(r"worksheets/[^/]+\.xml$", member) and _area(archive.read(member)) > limits.SHEET_CELLS:
                raise SourceError(
                    f"A sheet of {origin} spans more than the limit of {limits.SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _area(xml: bytes) -> int:
    """Rows × columns up to the farthest filled cell, counting at least the columns A to Z."""
    far_columns = re.findall(rb' r="([A-Z]{2,3})\d+"[^>/]*>', xml)
    letters = max(far_columns, key=lambda name: (len(name), name), default=b"Z")
    columns = 0
    for letter in letters:  # AA is column 27
        columns = 26 * columns + letter - ord("A") + 1
    last_cell = max(0, xml.rfind(b' r="', 0, xml.rfind(b"c>")))
    last_row = re.compile(rb' r="[A-Z]+(\d+)"').match(xml, last_cell)
    return columns * int(last_row[1]) if last_row else 0
