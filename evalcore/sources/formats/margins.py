"""Passes over what people put around a table in a text file or a sheet: titles, units, empty rows, totals."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.records.facts import fact
from evalcore.rules.utf8 import utf8_of
from evalcore.sources.cells.numbers import read_numbers
from evalcore.sources.cells.text import mask, trimmed
from evalcore.sources.formats.header import kind_of
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Ints

_TOTAL = (
    r"((grand |sub)?totals?|sum|average|avg|mean|median|count|minimum|maximum|summe|gesamt|durchschnitt|mittelwert"
    r"|合\s*计|总\s*计|合計|總計|汇总|平均值?)\s*([:：].*|[(（].*[)）])?"
)
_ALSO_A_NAME = re.compile(r"(min|max|std|sd):?", re.IGNORECASE)  # these label a summary only below another summary
_WORDS_AFTER = re.compile(r"[:：(（]\s*[^\W\d]\D*$")  # `Total (France)` can be a name, and `Total (12)` cannot
_ROWS_COMPARED = 1000
_MOST_SUMMARIES = 8
FOOTER = re.compile(rf"{_TOTAL}|\(?\d+ (rows?|records?)( \w+)?\)?\.?|```|\x1a", re.IGNORECASE)


def without_margins(
    table: Table, *, first_column: pa.ChunkedArray, titles: int, rows_above: int | None = None, last: bool = True
) -> Table:
    """The table's rows of data, with a note of each kind of row that is passed over.

    `first_column` is the file's own first, where a totals row has its label. `titles` counts the rows above the header.
    A later piece of a file has so many `rows_above` it that are data, and only the `last` piece can end in totals.
    """
    origin = table.request.origin
    if titles == 1:
        table = replace(table, notes=(fact("passed_over.title", origin=origin), *table.notes))
    elif titles:
        table = replace(table, notes=(fact("passed_over.titles", count=titles, origin=origin), *table.notes))
    ids = table.columns.get(table.request.source.customer_id, first_column)
    columns = [ids, first_column, *table.columns.values()]
    empty = _empty_rows(columns)
    filled = np.flatnonzero(~empty)
    units = np.zeros(len(table), bool)
    if len(filled) > 1 and rows_above is None:
        units[filled[0]] = _is_units(_cells(columns, filled[0]))
    headers = _repeated_headers(table, ids)
    total = np.zeros(len(table), bool)
    if last:
        not_data = int(np.count_nonzero(units | headers))
        total[_summaries(columns, filled, more_data=(rows_above or 0) - not_data)] = True
    for row in np.flatnonzero(total).tolist():
        if _is_customer(table, ids, row, above=filled[~total[filled]]):
            total[: row + 1] = False
    inner = empty.copy()
    if last:
        inner[filled[-1] if len(filled) else 0 :] = False  # empty rows below the table need no note
    table = table.noting(units, fact("rows.units")).noting(inner, fact("rows.empty"))
    table = table.noting(headers, fact("rows.header")).noting(total, fact("rows.totals"))
    return table.without(empty | units | headers | total)


def _cells(columns: list[pa.ChunkedArray], row: int) -> list[str]:
    return [(column[row].as_py() or "").strip() for column in columns]


def _is_units(cells: list[str]) -> bool:
    """Whether a first row, given with its id first, holds units or remarks: it has no id and no digit."""
    return not cells[0] and not re.search(r"\d", "".join(cells))


def _summaries(columns: list[pa.ChunkedArray], filled: Ints, *, more_data: int) -> Ints:
    """The longest run of last `filled` rows that all sum up the table.

    `columns` starts with the ids and the file's first column. `more_data` corrects the count of data rows: it adds
    those of earlier pieces, and takes off the rows of units and repeated headers.
    """
    for start in range(max(0, len(filled) - _MOST_SUMMARIES), len(filled)):
        rows = filled[start:]
        if all(_sums_up(columns, row, data_rows=start + more_data, below_summary=row > rows[0]) for row in rows):
            return rows
    return filled[:0]


def _sums_up(columns: list[pa.ChunkedArray], row: int, *, data_rows: int, below_summary: bool) -> bool:
    """Whether a row has a summary's label: as its id, or beside an id that is blank or the number of `data_rows`."""

    def is_label(cell: str) -> bool:
        return bool(FOOTER.fullmatch(cell) or (below_summary and _ALSO_A_NAME.fullmatch(cell)))

    def is_new(column: pa.ChunkedArray) -> bool:
        """A label that rows above have too is a category, such as a plan named Average."""
        return bool(pc.index(column, column[row]).as_py() == row)

    cells = _cells(columns, row)
    customer_id = cells[0]
    if re.sub(r"[,. ]", "", customer_id) == str(data_rows) and FOOTER.fullmatch(cells[1]):
        return is_new(columns[1])
    if customer_id:
        return is_label(customer_id)
    return any(is_label(cell) and is_new(column) for cell, column in zip(cells, columns, strict=True))


def _is_customer(table: Table, ids: pa.ChunkedArray, row: int, *, above: Ints) -> bool:
    """Whether a row with an id such as `Total (France)` is filled in like the rows `above`, and is not their sum."""
    label = (ids[row].as_py() or "").strip()
    others = {name: cells for name, cells in table.columns.items() if name != table.request.source.customer_id}
    looks = {name: _look(cells[row].as_py()) for name, cells in others.items()}
    dated_total = label.lower() == "total" and "date" in looks.values()
    if not (_WORDS_AFTER.search(label) or dated_total):
        return False
    if not len(above):
        return "blank" not in looks.values()
    for name, cells in others.items():
        if looks[name] not in map(_look, cells.take(above[-_ROWS_COMPARED:]).to_pylist()):
            return False
        if looks[name] == "number" and _is_sum_or_mean(table, name, row, above=above):
            return False
    return True


def _look(cell: str | None) -> str:
    kind = kind_of(cell or "")
    return {"whole": "number", "code": "words"}.get(kind, kind)


def _is_sum_or_mean(table: Table, name: str, row: int, *, above: Ints) -> bool:
    """Whether a row's figure is the sum or mean of those `above`. In a constant column that proves nothing."""
    numbers, _ = read_numbers(table, name)
    figure, others = numbers[row], numbers[above]
    others = others[np.isfinite(others)]
    if not len(others) or not np.isfinite(figure) or (others == figure).all():
        return False
    decimals = len(np.format_float_positional(figure).partition(".")[2])
    rounding = 0.5 * 10.0 ** -max(decimals, 2) + 1e-9 * abs(figure)
    return bool(min(abs(figure - others.sum()), abs(figure - others.mean())) <= rounding)


def _empty_rows(columns: list[pa.ChunkedArray]) -> Bools:
    empty = _may_be_blank(columns[0])
    for column in columns:
        if empty.any():
            empty[empty] = mask(trimmed(column.filter(pa.array(empty))).is_null())
    return empty


def _may_be_blank(cells: pa.ChunkedArray) -> Bools:
    """False for each cell that starts with a visible ASCII character. It is several times quicker than trimming."""
    flags = [np.empty(0, bool)]
    for chunk in cells.chunks:
        utf8, bounds = utf8_of(chunk)
        may_be_blank = bounds[1:] == bounds[:-1]
        if len(utf8):
            may_be_blank |= utf8.view(np.int8).take(bounds[:-1], mode="clip") <= ord(" ")  # beyond ASCII is negative
        flags.append(may_be_blank)
    return np.concatenate(flags)


def _repeated_headers(table: Table, ids: pa.ChunkedArray) -> Bools:
    """The rows that repeat the header, as files that were joined end to end do."""
    names = pa.array([mark + name for name in table.header if name for mark in ("", "\ufeff")], ids.type)
    longest = pc.max(pc.binary_length(names)).as_py() or 0
    for column in table.columns.values():
        if (pc.min(pc.binary_length(column)).as_py() or 0) > longest:  # as in most columns of times
            return np.zeros(len(table), bool)
    rows = mask(pc.is_in(ids, names))
    for column in table.columns.values():
        if rows.any():
            rows &= mask(pc.is_in(column, names))
    return rows
