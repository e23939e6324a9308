"""Passes over what people put around a table in a text file or a sheet: titles, units, empty rows, totals."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.records.facts import fact
from evalcore.sources.cells.numbers import read_numbers
from evalcore.sources.cells.text import mask, trimmed
from evalcore.sources.formats.header import kind_of
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Ints

_TOTAL = (
    r"((grand |sub)?totals?|sum|average|avg|mean|median|count|minimum|maximum|summe|gesamt|durchschnitt|mittelwert"
    r"|合\s*计|总\s*计|合計|總計|汇总|平均值?)\s*([:：].*|[(（].*[)）])?"
)
_ALSO_A_NAME = re.compile(r"(min|max|std|sd):?", re.IGNORECASE)  # a summary only below another
_WORDS_AFTER = re.compile(r"[:：(（]\s*[^\W\d]\D*$")  # `Total (France)` can be a name, and `Total (12)` cannot
_ROWS_COMPARED = 1000
_MOST_SUMMARIES = 8
FOOTER = re.compile(rf"{_TOTAL}|\(?\d+ (rows?|records?)( \w+)?\)?\.?|```|\x1a", re.IGNORECASE)


def without_margins(table: Table, first_column: pa.ChunkedArray, titles: int) -> Table:
    """`first_column` is the file's own, where a totals row has its label; `titles` counts rows above the header."""
    origin = table.request.origin
    if titles == 1:
        table = replace(table, notes=(fact("passed_over.title", origin=origin), *table.notes))
    elif titles:
        table = replace(table, notes=(fact("passed_over.titles", count=titles, origin=origin), *table.notes))
    ids = table.columns.get(table.request.source.customer_id, first_column)
    columns = [ids, first_column, *table.columns.values()]
    empty = _empty_rows(columns)
    units, total = np.zeros((2, len(table)), bool)
    if len(filled := np.flatnonzero(~empty)):
        first = _cells(columns, filled[0])
        units[filled[0]] = len(filled) > 1 and not first[0] and not re.search(r"\d", "".join(first))
    headers = _repeated_headers(table, ids)
    total[_summaries(columns, filled, int(np.count_nonzero(units | headers)))] = True
    for row in np.flatnonzero(total).tolist():
        if _is_customer(table, ids, row, above=filled[~total[filled]]):
            total[: row + 1] = False
    inner = empty & (np.arange(len(table)) < (filled[-1] if len(filled) else 0))
    table = table.noting(units, fact("rows.units")).noting(inner, fact("rows.empty"))
    table = table.noting(headers, fact("rows.header")).noting(total, fact("rows.totals"))
    return table.without(empty | units | headers | total)


def _cells(columns: list[pa.ChunkedArray], row: int) -> list[str]:
    return [(column[row].as_py() or "").strip() for column in columns]


def _summaries(columns: list[pa.ChunkedArray], filled: Ints, not_data: int) -> Ints:
    """The last of the filled rows, as far up as each sums up the table. `not_data` of the others are no customers."""

    def is_new(column: pa.ChunkedArray, row: int) -> bool:
        """A label that rows above have too is a category, such as a plan named Average."""
        return bool(pc.index(column, column[row]).as_py() == row)

    def sums_up(row: int, start: int) -> bool:
        cells = _cells(columns, row)
        if re.sub(r"[,. ]", "", cells[0]) == str(start - not_data) and FOOTER.fullmatch(cells[1]):
            return is_new(columns[1], row)  # a count stands in place of the id
        return any(
            (FOOTER.fullmatch(cell) or (_ALSO_A_NAME.fullmatch(cell) and row > filled[start]))
            and (cells[0] or is_new(column, row))
            for cell, column in zip(cells[:1] if cells[0] else cells, columns, strict=False)
        )

    for start in range(max(0, len(filled) - _MOST_SUMMARIES), len(filled)):
        if all(sums_up(row, start) for row in filled[start:]):
            return filled[start:]
    return filled[:0]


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
    """Only a figure that the customers do not share tells: in a constant column, every row is the mean."""
    numbers, _ = read_numbers(table, name)
    figure, others = numbers[row], numbers[above]
    others = others[np.isfinite(others)]
    if not len(others) or not np.isfinite(figure) or (others == figure).all():
        return False
    decimals = len(np.format_float_positional(figure).partition(".")[2])
    rounding = 0.5 * 10.0 ** -max(decimals, 2) + 1e-9 * abs(figure)
    return bool(min(abs(figure - others.sum()), abs(figure - others.mean())) <= rounding)


def _empty_rows(columns: list[pa.ChunkedArray]) -> Bools:
    empty = mask(trimmed(columns[0]).is_null())
    for column in columns[1:]:
        if empty.any():
            empty[empty] = mask(trimmed(column.filter(pa.array(empty))).is_null())
    return empty


def _repeated_headers(table: Table, ids: pa.ChunkedArray) -> Bools:
    """Files that were joined end to end keep each one's header."""
    names = pa.array([mark + name for name in table.header if name for mark in ("", "\ufeff")], ids.type)
    rows = mask(pc.is_in(ids, names))
    for column in table.columns.values():
        if rows.any():
            rows &= mask(pc.is_in(column, names))
    return rows
