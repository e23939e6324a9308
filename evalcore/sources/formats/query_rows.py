"""Reads a source's query into a table: in Arrow's types from DuckDB, and as text from any other database."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any, cast
from uuid import UUID

import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.config.sources import binds_date
from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.cells.text import as_typed
from evalcore.sources.formats.databases import dialect_of
from evalcore.sources.formats.parquet_file import plain_columns
from evalcore.sources.formats.sql import counting, distinct, no_rows, picking, run_query
from evalcore.sources.table import Request, Table, locate, numbered

_FETCH_ROWS = 50_000
_UNCOUNTED_ROWS = 250_000  # past these, the database counts the rows before any more are fetched
_UNCOUNTED_ARROW_ROWS = 2_000_000  # which come many times faster
_MOST_DATES = 5_000
_MOST_PICKED = 500
_PLAIN_VALUES = (str, int, float, Decimal, date, UUID)
_BINARY_CASTS = {"postgresql": "encode({}, 'hex')", "mysql": "HEX({})", "sqlite": "hex({})"}
_TEXT_CASTS = {"postgresql": "CAST({} AS text)", "mysql": "CAST({} AS char)", "sqlite": "CAST({} AS text)"}


def read_query(config: Config, request: Request, batch_date: date | None) -> Table:
    """The wanted columns of the source's query, with `batch_date` bound to `:date`."""
    source = request.source
    key = f"{request.section}.query"
    dialect = dialect_of(config, source.url_env, key)
    query, picked = _narrowed(config, request, batch_date, dialect=dialect)
    run = partial(run_query, config, url_env=source.url_env, key=key, batch_date=batch_date, picked=picked)

    def refuse_too_many(columns: int) -> None:
        """Has the database count the rows, and raises if they are past a limit."""
        most_rows = min(limits.ROWS, limits.CELLS // max(columns, 1))
        with run(counting(query, most_rows + 1, dialect)) as total:
            rows = cast("int", total.first_columns(1)[0][0])
        limits.check(request.name, rows=rows, cells=rows * columns)

    counted = dialect == "mysql"  # MySQL sends all of a result even if it is closed early, so it is counted first
    if counted:
        refuse_too_many(len(request.wanted))
    uncounted = _UNCOUNTED_ARROW_ROWS if dialect == "duckdb" else _UNCOUNTED_ROWS
    with run(query) as result:
        positions = locate(result.header, request)
        parts: dict[str, list[pa.Array]] = {name: [] for name in positions}
        count = 0
        for fetched in result.fetches(_FETCH_ROWS):
            count += len(fetched[0])
            limits.check(request.name, rows=count, cells=count * len(positions))
            if count > uncounted and not counted:
                refuse_too_many(len(positions))
                counted = True
            for name, index in positions.items():
                parts[name] += _chunks(fetched[index], result.header[index], request, dialect=dialect)
    columns = {name: pa.chunked_array(chunks or [pa.array([], pa.string())]) for name, chunks in parts.items()}
    return Table(request=request, header=result.header, columns=columns, places=numbered(1, count))


def _chunks(values: Any, column: str, request: Request, *, dialect: str) -> list[pa.Array]:
    """One fetch of one column as Arrow arrays."""
    if dialect == "duckdb":
        return list(plain_columns(pa.table({column: values}), {column: column}, request)[column].chunks)
    kinds = set(map(type, values)) - {type(None)}
    if request.every_column and not all(issubclass(kind, _PLAIN_VALUES) for kind in kinds):
        return [pa.nulls(len(values), pa.string())]  # a sample leaves such a column out
    _refuse_other_kinds(kinds, column, request, dialect=dialect)
    return [_as_text(values, kinds, request.source.decimal)]


def _narrowed(config: Config, request: Request, batch_date: date | None, *, dialect: str) -> tuple[str, list[object]]:
    """A query for just the rows that are needed from a table of every batch, and the values that it picks.

    The column's distinct values are read as dates here, and those needed are handed back as they came. So the database
    picks the same rows as a reading of them all would, whatever the column's type, format or zone.
    """
    query, skipping = request.source.query or "", request.skipping
    if skipping is None or binds_date(query):
        return query, []
    run = partial(
        run_query, config, url_env=request.source.url_env, key=f"{request.section}.query", batch_date=batch_date
    )
    with run(no_rows(query)) as result:
        header, position = result.header, locate(result.header, request).get(skipping.column)
        if position is None:
            return query, []
        column = result.quoted(header[position]).replace(":", "\\:").replace("%%", "%")
    with run(distinct(query, column)) as result:
        fetched = result.first_columns(_MOST_DATES)
    values = [value for value in (fetched[0] if fetched else ()) if value is not None]
    # A time with a fraction of a second may have lost digits on its way here, and would then match no row.
    inexact = any(isinstance(value, float) or (isinstance(value, datetime) and value.microsecond) for value in values)
    if inexact or len(values) >= _MOST_DATES - 1:
        return query, []
    kinds = set(map(type, values))
    _refuse_other_kinds(kinds, header[position], request, dialect=dialect)
    cells = pa.chunked_array([_as_text(values, kinds, request.source.decimal)])
    needed = skipping.needed(Table(request, header, {skipping.column: cells}, numbered(1, len(values))))
    picked = [value for value, is_needed in zip(values, needed, strict=True) if is_needed]
    if len(picked) > _MOST_PICKED:
        return query, []
    return picking(query, column, len(picked)), picked


def _refuse_other_kinds(kinds: set[type], column: str, request: Request, *, dialect: str) -> None:
    """Raises for values such as bytes, lists and intervals, which other systems spell differently from Python."""
    for kind in kinds:
        if issubclass(kind, _PLAIN_VALUES):
            continue
        if issubclass(kind, bytes | bytearray | memoryview):
            what, conversion = "binary values", _BINARY_CASTS.get(dialect, "hex({})")
        else:
            what, conversion = f"values of the type {kind.__name__}", _TEXT_CASTS.get(dialect, "CAST({} AS varchar)")
        raise SourceError(
            f"Column {column!r} of {request.name} holds {what}, not text, numbers, dates or UUIDs. "
            f"Cast it in {request.section}.query, as in {conversion.format(column)} AS {column}."
        )


def _as_text(values: Sequence[object], kinds: set[type], decimal: str) -> pa.Array:
    """The values as text, which is the one form that is exact for a SQLite column of mixed types."""
    if kinds in ({str}, {date}):
        return pa.array(values).cast(pa.string())
    if kinds == {int}:
        with suppress(OverflowError):  # MySQL's unsigned integers can pass 2^63
            return pa.array(values).cast(pa.string())
    return pa.array([as_typed(value, decimal, exact_below=2**53) for value in values], pa.string())
