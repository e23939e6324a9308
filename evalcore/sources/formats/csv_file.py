"""Reads delimited text. Every cell stays text until its column's reader has seen it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from evalcore.errors import NeedsSetting, SourceError
from evalcore.rules.records.facts import fact
from evalcore.rules.unreadable import for_error
from evalcore.sources import limits
from evalcore.sources.cells.text import mask
from evalcore.sources.formats.header import HEAD_ROWS, find_header, header_rank
from evalcore.sources.formats.margins import FOOTER, without_margins
from evalcore.sources.formats.text_blocks import whole_rows
from evalcore.sources.table import Request, Table, locate, numbered

_HEAD_BYTES = 2**20
_BLOCK_BYTES = limits.LINE_BYTES  # pyarrow reads no row that is longer than a block
_ESCAPED_QUOTE = re.compile(rb'\\"')


@dataclass(frozen=True)
class _Layout:
    """How a text file is laid out."""

    separator: str
    spaced: bool  # a space follows each separator
    header: list[str]
    header_line: int  # counted from 1
    titles: int  # the filled rows above the header
    width: int  # cells in a row; a trailing separator can make it differ from the header's


@dataclass(frozen=True)
class _Position:
    """Where a piece stands in its file."""

    lines_above: int = 0
    rows_above: int | None = None  # of data; None in the first piece, which has the header
    last: bool = True


def read_csv(blocks: Iterator[bytes], request: Request) -> Iterator[Table]:
    """The requested columns of a text file, in about as many pieces as it has `blocks` of bytes.

    The separator and the header are taken from its first rows.
    """
    layout, position = None, _Position()
    for data, last in whole_rows(blocks, request):
        layout = layout or _layout(data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore"), request)
        table, lines = _read_piece(data, layout, replace(position, last=last), request)
        position = _Position(position.lines_above + lines, (position.rows_above or 0) + len(table))
        yield table


def _read_piece(data: bytes, layout: _Layout, position: _Position, request: Request) -> tuple[Table, int]:
    """The table of some whole rows, and how many lines they count for."""
    if position.rows_above is not None:
        layout = replace(layout, header_line=0, titles=0)
    if layout.spaced:
        separator = layout.separator.encode()
        data = data.replace(separator + b' "', separator + b'"')  # pyarrow sees no quote that follows a space
    if not data.endswith((b"\n", b"\r")):
        data += b"\n"  # pyarrow cannot skip a header that has no line end
    positions = {name: index for name, index in locate(layout.header, request).items() if index < layout.width}
    lines = count_lines(data) - layout.header_line
    so_far = (position.rows_above or 0) + lines
    limits.check(request.name, rows=so_far, cells=so_far * len(positions))
    indexes = sorted({0, *positions.values()})
    cells, skipped = _parse(data, layout, request, indexes=indexes, lines_above=position.lines_above)
    first_line = position.lines_above + layout.header_line + 1
    places = numbered(first_line, len(cells) + len(skipped))
    footers = [fact("place.line", number=line, origin=request.origin) for line, footer in skipped.items() if footer]
    table = Table(
        request=request,
        header=tuple(name.strip() for name in layout.header),
        columns={name: cells[str(index)] for name, index in positions.items()},
        places=np.delete(places, [line - first_line for line in skipped]),
        unit="line",
        notes=tuple(fact("passed_over.footer", place=place) for place in footers),
    )
    if len(places) < lines:
        _refuse_swallowed_rows(data, layout, table)
    if b"\\" in data and _ESCAPED_QUOTE.search(data):
        # Read in the usual way, such a cell loses its first quote and keeps the others.
        misread = (pc.any(pc.match_substring_regex(cells, r'\\[^"]+\\".*"$')) for cells in table.columns.values())
        if any(flag.as_py() for flag in misread):
            _refuse_backslashes(data, request)
    table = without_margins(
        table, first_column=cells["0"], titles=layout.titles, rows_above=position.rows_above, last=position.last
    )
    return table, layout.header_line + len(places)


def _escape(request: Request) -> str | None:
    return "\\" if request.source.escape == "backslash" else None


def _refuse_backslashes(text: bytes, request: Request) -> None:
    """Raises if `text`, which could not be read, has a quote after a backslash and the config is silent on that."""
    if "escape" not in request.source.model_fields_set and _ESCAPED_QUOTE.search(text):
        key = f"{request.section}.escape"
        raise NeedsSetting(
            f"{request.name} has a backslash before a quote inside a value, as Spark writes. "
            f'Set {key} = "backslash", or "quote" if the backslash is part of the value.',
            key,
        )


def count_lines(data: bytes) -> int:
    """The number of line ends. Several times quicker than `bytes.count`, and in blocks, so it needs no second copy."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // 2**18)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) or data.count(b"\r")


def _layout(head: str, request: Request) -> _Layout:
    """The layout that the start of the text shows. The separator is the one that gives the likeliest header."""

    def rank(row: list[str]) -> tuple[int, int]:
        return header_rank(row, request)

    heads = {separator: _first_rows(head, separator, request) for separator in ",;\t|"}
    ranks = {separator: max((rank(row) for row, _ in rows), default=(0, 0)) for separator, rows in heads.items()}
    separator = max(ranks, key=ranks.__getitem__)
    rows = [row for row, _ in heads[separator]]
    likeliest_header = max(rows, key=rank, default=[])
    if "\0" in "".join(likeliest_header):
        key = f"{request.section}.encoding"
        raise NeedsSetting(
            f'{request.name} is not plain text. Save it as UTF-8 CSV, or set {key}, such as to "utf-16-le".', key
        )
    index = find_header(rows, request)
    header, header_line = heads[separator][index]
    header_text = re.split("\r\n|\r|\n", head)[header_line - 1]
    return _Layout(
        separator=separator,
        spaced=f"{separator} " in header_text,
        header=header,
        header_line=header_line,
        titles=sum(map(any, rows[:index])),
        width=_width(header, rows[index + 1 :]),
    )


def _width(header: list[str], body: list[list[str]]) -> int:
    """The cells to expect in a row: the first row's number if it differs from the header's only by empty cells."""
    first = next((row for row in body if any(row)), header)
    longer_rows = body if len(first) >= len(header) else [header]
    shared = min(len(first), len(header))
    if any(any(row[shared:]) for row in longer_rows):
        return len(header)
    return len(first)


def _first_rows(head: str, separator: str, request: Request) -> list[tuple[list[str], int]]:
    """Each row with the number of the line that it ends on."""
    text = io.StringIO(head, newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, escapechar=_escape(request))
    rows = []
    with suppress(csv.Error):  # an overlong cell, as an unclosed quote makes: the rows before it are enough
        for row in islice(reader, HEAD_ROWS):
            rows.append((row, reader.line_num))
    return rows


def _parse(
    data: bytes, layout: _Layout, request: Request, *, indexes: list[int], lines_above: int = 0
) -> tuple[pa.Table, dict[int, bool]]:
    """The columns at `indexes`, and by number the lines passed over: true for a footer, false for an empty line."""
    skipped: dict[int, bool] = {}
    ragged: list[tuple[int, int, str]] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        content = row.text.strip(f'{layout.separator}" \t\xa0\u3000')
        label = content.partition(layout.separator)[0].strip('" ')
        if content and not FOOTER.fullmatch(label):
            ragged.append((lines_above + row.number, row.actual_columns, row.text))
            return "error"
        skipped[lines_above + row.number] = bool(content)
        return "skip"

    names = [str(index) for index in range(layout.width)]
    convert = arrow_csv.ConvertOptions(
        include_columns=[names[index] for index in indexes],
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )
    # The first attempt uses threads. If a row is ragged, the second runs without, since only then are rows numbered.
    for handler in (None, on_ragged):
        reading = arrow_csv.ReadOptions(
            use_threads=handler is None, skip_rows=layout.header_line, column_names=names, block_size=_BLOCK_BYTES
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=layout.separator,
            escape_char=_escape(request) or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=handler,
        )
        with suppress(pa.ArrowInvalid):  # its message quotes the row
            return arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, convert), skipped
    if not ragged:
        _refuse_backslashes(data, request)
        raise SourceError(f"{request.name} has a row of over {_BLOCK_BYTES:,} bytes. Look for an unclosed quote.")
    line, count, row_text = ragged[0]
    _refuse_backslashes(row_text.encode(), request)
    if count > layout.width:
        remedy = f"Put quotes around any value that holds {layout.separator!r}, a decimal comma included."
    else:
        remedy = (
            "The file may be cut short or have an unclosed quote. Export it again, or remove a line that is not data."
        )
    raise SourceError(f"Line {line} of {request.name} has {count} cells where {layout.width} are expected. {remedy}")


def _refuse_swallowed_rows(data: bytes, layout: _Layout, table: Table) -> None:
    """Raises if a cell that spans lines holds what looks like a whole row, as it does after a stray quote."""
    cells, _ = _parse(data, layout, table.request, indexes=list(range(layout.width)))
    mark = f"[{layout.separator}]"
    gap = " ?" if layout.spaced else ""
    cell = rf"([^ \r\n{layout.separator}][^\r\n{layout.separator}]*)?"  # prose has a space after its commas
    row = rf"[\r\n]{cell}({mark}{gap}{cell}){{{min(layout.width - 1, 20)}}}"
    for column in cells.columns:
        rows = mask(pc.match_substring_regex(column, row))
        # An escaped quote that ends a value reads as a doubled one, and leaves the value open.
        if rows.any() or pc.any(pc.match_substring_regex(column, rf'\\"({mark}.*)?[\r\n]')).as_py():
            _refuse_backslashes(data, table.request)
        if rows.any():
            place = for_error(table.place(rows))
            raise SourceError(f"A quote at {place} is not closed, and hides the rows after it. Close it.")
