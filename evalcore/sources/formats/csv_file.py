"""Reads delimited text. Every cell stays text until its column's reader has seen it."""

import codecs
import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from evalcore.errors import SourceError
from evalcore.rules.records.facts import fact
from evalcore.rules.unreadable import for_error
from evalcore.sources import limits
from evalcore.sources.cells.text import mask
from evalcore.sources.formats.files import decoded
from evalcore.sources.formats.header import HEAD_ROWS, find_header, header_rank
from evalcore.sources.formats.margins import FOOTER, without_margins
from evalcore.sources.table import Request, Table, locate, numbered

_HEAD_CHARACTERS = 2**19
_BLOCK_BYTES = limits.LINE_BYTES  # pyarrow reads no row that is longer than a block


@dataclass(frozen=True)
class _Layout:
    separator: str
    spaced: bool  # a space follows each separator
    header: list[str]
    header_line: int
    titles: int
    width: int  # of the rows, which a trailing separator can set apart from the header's


def read_csv(data: bytes, request: Request) -> Table:
    head, data = _as_utf8(data, request)
    layout = _layout(head, request)
    if layout.spaced:
        separator = layout.separator.encode()
        data = data.replace(separator + b' "', separator + b'"')  # pyarrow sees no quote that follows a space
    if not data.endswith((b"\n", b"\r")):
        data += b"\n"  # nor a header that ends the file
    found = {name: index for name, index in locate(layout.header, request).items() if index < layout.width}
    lines = count_lines(data) - layout.header_line
    limits.check(request.name, rows=lines, cells=lines * len(found))
    cells, skipped = _parse(data, layout, sorted({0, *found.values()}), request)
    places = numbered(layout.header_line + 1, len(cells) + len(skipped))
    footers = [fact("place.line", number=line, origin=request.origin) for line, footer in skipped.items() if footer]
    table = Table(
        request,
        tuple(name.strip() for name in layout.header),
        {name: cells[str(index)] for name, index in found.items()},
        np.delete(places, [line - layout.header_line - 1 for line in skipped]),
        "line",
        tuple(fact("passed_over.footer", place=place) for place in footers),
    )
    if len(places) < lines:
        _refuse_swallowed_rows(data, layout, table)
    return without_margins(table, cells["0"], layout.titles)


def _as_utf8(data: bytes, request: Request) -> tuple[str, bytes]:
    """The start of the text, and all of it as pyarrow reads it."""
    already = codecs.lookup(request.source.encoding).name.startswith("utf-8")
    to_check = data[:_HEAD_CHARACTERS] if already and data.isascii() else data
    text = decoded(to_check, request.source.encoding, request.name, request.section)
    return text[:_HEAD_CHARACTERS].removeprefix("\ufeff"), data if already else text.encode()


def count_lines(data: bytes) -> int:
    """The number of line ends. Several times quicker than `bytes.count`, and in blocks, so it needs no second copy."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // 2**18)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) or data.count(b"\r")


def _layout(head: str, request: Request) -> _Layout:
    heads = {separator: _first_rows(head, separator) for separator in ",;\t|"}
    separator = max(heads, key=lambda each: max((header_rank(row, request) for row, _ in heads[each]), default=(0, 0)))
    rows = [row for row, _ in heads[separator]]
    if "\0" in "".join(max(rows, key=lambda row: header_rank(row, request), default=[])):
        raise SourceError(
            f"{request.name} is not plain text. Save it as UTF-8 CSV, or set {request.section}.encoding, "
            'such as to "utf-16-le".'
        )
    index = find_header(rows, request)
    header = rows[index]
    first = next((row for row in rows[index + 1 :] if any(row)), header)
    shorter, longer = sorted([header, first], key=len)
    spare = [row[len(shorter) :] for row in (rows[index + 1 :] if longer is first else [header])]
    width = len(header) if any(map(any, spare)) else len(first)
    line = heads[separator][index][1]
    spaced = f"{separator} " in re.split("\r\n|\r|\n", head)[line - 1]
    return _Layout(separator, spaced, header, line, sum(map(any, rows[:index])), width)


def _first_rows(head: str, separator: str) -> list[tuple[list[str], int]]:
    """Each row with the number of the line that it ends on."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # an overlong cell, as an unclosed quote makes: the rows before it are enough
        for row in islice(reader, HEAD_ROWS):
            rows.append((row, reader.line_num))
    return rows


def _parse(data: bytes, layout: _Layout, indexes: list[int], request: Request) -> tuple[pa.Table, dict[int, bool]]:
    """The cells, and the short lines that were passed over: true for a footer, false for an empty one."""
    skipped: dict[int, bool] = {}
    ragged: list[tuple[int, int]] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        content = row.text.strip(f'{layout.separator}" \t\xa0\u3000')
        label = content.partition(layout.separator)[0].strip('" ')
        if content and not FOOTER.fullmatch(label):
            ragged.append((row.number, row.actual_columns))
            return "error"
        skipped[row.number] = bool(content)
        return "skip"

    names = [str(index) for index in range(layout.width)]
    convert = arrow_csv.ConvertOptions(
        include_columns=[names[index] for index in indexes],
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )
    for handler in (None, on_ragged):  # only a reader without threads knows a row's number
        reading = arrow_csv.ReadOptions(
            use_threads=handler is None, skip_rows=layout.header_line, column_names=names, block_size=_BLOCK_BYTES
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=handler
        )
        with suppress(pa.ArrowInvalid):  # its message quotes the row
            return arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, convert), skipped
    if not ragged:
        raise SourceError(f"{request.name} has a row of over {_BLOCK_BYTES:,} bytes. Look for an unclosed quote.")
    line, count = ragged[0]
    remedy = (
        f"Put quotes around any value that holds {layout.separator!r}, a decimal comma included."
        if count > layout.width
        else "The file may be cut short or have an unclosed quote. Export it again, or remove a line that is not data."
    )
    raise SourceError(f"Line {line} of {request.name} has {count} cells where {layout.width} are expected. {remedy}")


def _refuse_swallowed_rows(data: bytes, layout: _Layout, table: Table) -> None:
    """Some cells span lines. That is legal, unless a stray quote has made one cell of whole rows."""
    cells, _ = _parse(data, layout, list(range(layout.width)), table.request)
    mark, gap = f"[{layout.separator}]", " ?" * layout.spaced
    cell = rf"([^ \r\n{layout.separator}][^\r\n{layout.separator}]*)?"  # prose has a space after its commas
    row = rf"[\r\n]{cell}({mark}{gap}{cell}){{{min(layout.width - 1, 20)}}}"
    for column in cells.columns:
        if (rows := mask(pc.match_substring_regex(column, row))).any():
            place = for_error(table.place(rows))
            raise SourceError(f"A quote at {place} is not closed, and hides the rows after it. Close it.")
