"""How much one source may hold. Past these a run would exhaust memory, so it is refused first."""

from evalcore.errors import SourceError

ROWS = 50_000_000
COLUMNS = 5_000
CELLS = 500_000_000  # rows × the columns that are read
BYTES = 4 * 2**30  # on disk, and again once decompressed
LINE_BYTES = 2**22
WORKBOOK_BYTES = 2**30  # decompressed
SHEET_CELLS = 50_000_000  # the rectangle from A1 to a sheet's farthest cell
BY_COLUMN = 4  # a Parquet batch may have this many times the cells and bytes, since it is read a column at a time


def check(
    origin: str, *, size: int = 0, rows: int = 0, columns: int = 0, cells: int = 0, by_column: bool = False
) -> None:
    """Raises `SourceError` if any amount is past its limit. `origin` names the source in the message."""
    times = BY_COLUMN if by_column else 1
    for amount, most, what in [
        (size, BYTES * times, "bytes"),
        (rows, ROWS, "rows"),
        (columns, COLUMNS, "columns"),
        (cells, CELLS * times, "cells to read"),
    ]:
        if amount > most:
            raise SourceError(
                f"Cannot read {origin}: it holds more than the limit of {most:,} {what}. "
                "Export only the rows and columns that the config uses."
            )
