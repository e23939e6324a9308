"""Passes over what people put around a table in a text file or a sheet: titles, units, empty rows, totals."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.sources.cells import mask, trimmed
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools

_TOTAL = r"((grand |sub)?totals?|sum|summe|gesamt|合\s*计|总\s*计|合計|總計|汇总)\s*([:：].*)?"
FOOTER = re.compile(rf"{_TOTAL}|\(?\d+ (rows?|records?)( \w+)?\)?\.?|```|\x1a", re.IGNORECASE)


def without_margins(table: Table, first_column: pa.ChunkedArray, titles: int) -> Table:
    """`first_column` is the file's own, where a totals row has its label; `titles` counts rows above the header."""
    if titles:
        above = f"Passed over {titles} row{'s' * (titles > 1)} above the header of {table.request.origin}."
        table = replace(table, notes=(above, *table.notes))
    ids = table.columns.get(table.request.source.customer_id, first_column)
    columns = [ids, first_column, *table.columns.values()]
    empty = _empty_rows(columns)
    units, total = np.zeros((2, len(table)), bool)
    if len(filled := np.flatnonzero(~empty)):
        first, last = ([(column[row].as_py() or "").strip() for column in columns] for row in filled[[0, -1]])
        units[filled[0]] = len(filled) > 1 and not first[0] and not re.search(r"\d", "".join(first))
        total[filled[-1]] = any(map(FOOTER.fullmatch, last if not last[0] else last[:1]))
    headers = _repeated_headers(table, ids)
    inner = empty & (np.arange(len(table)) < (filled[-1] if len(filled) else 0))
    table = table.noting(units, "of units or remarks").noting(inner, "with nothing in the columns read")
    table = table.noting(headers, "repeating the header").noting(total, "of totals")
    return table.without(empty | units | headers | total)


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
