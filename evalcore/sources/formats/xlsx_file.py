"""Reads one sheet of a workbook. Its cells become the text that a faithful CSV of it would hold."""

import re
import zipfile
import zlib
from typing import Any, BinaryIO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.cells.text import as_typed
from evalcore.sources.formats.header import find_header
from evalcore.sources.formats.margins import without_margins
from evalcore.sources.formats.sheets import choose_sheet, head_of
from evalcore.sources.table import Request, Table, locate, numbered


def read_xlsx(file: BinaryIO, request: Request) -> Table:
    try:
        _refuse_huge(file, request.name)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet, notes = choose_sheet(workbook, request)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError):
        raise SourceError(
            f"{request.name} is not a readable xlsx workbook: it is cut short, has a password or is another format. "
            "Save it again as xlsx or CSV."
        ) from None
    head = head_of(sheet)
    index = find_header(head, request)
    found = locate(head[index], request)
    limits.check(request.name, rows=sheet.height, cells=sheet.height * len(found))
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if top > index else ():  # a merged cell shows its value on each row
            row[left : left + 1] = rows[top][left : left + 1]
    body = rows[index + 1 :]

    def column(position: int) -> pa.ChunkedArray:
        cells = [as_typed(row[position], request.source.decimal) for row in body]
        return pa.chunked_array([pa.array(cells, pa.string())])

    header = tuple(name.strip() for name in head[index])
    columns = {name: column(at) for name, at in found.items()}
    table = Table(request, header, columns, numbered(index + 2, len(body)), notes=notes)
    return without_margins(table, column(sheet.start[1] if sheet.start else 0), sum(map(any, head[:index])))


def _refuse_huge(file: BinaryIO, origin: str) -> None:
    """The reader holds every cell of the rectangle that a sheet spans, so one far-off cell can cost gigabytes."""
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
    letters = max(re.findall(rb' r="([A-Z]{2,3})\d+"[^>/]*>', xml), key=lambda name: (len(name), name), default=b"Z")
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    last = re.compile(rb' r="[A-Z]+(\d+)"').match(xml, max(0, xml.rfind(b' r="', 0, xml.rfind(b"c>"))))
    return columns * int(last[1]) if last else 0
