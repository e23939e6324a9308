"""Reads a source's query into a table of text."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import cast
from uuid import UUID

import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.cells.text import as_typed
from evalcore.sources.formats.databases import dialect_of
from evalcore.sources.formats.sql import counting, run_query
from evalcore.sources.table import Request, Table, locate, numbered

_FETCH_ROWS = 50_000
_UNCOUNTED_ROWS = 250_000  # past these, the database counts the rows before any more are fetched
_PLAIN_VALUES = (str, int, float, Decimal, date, UUID)
_BINARY_CASTS = {"postgresql": "encode({}, 'hex')", "mysql": "HEX({})", "sqlite": "hex({})"}
_TEXT_CASTS = {"postgresql": "CAST({} AS text)", "mysql": "CAST({} AS char)", "sqlite": "CAST({} AS text)"}


def read_query(config: Config, request: Request, batch_date: date | None) -> Table:
    """The wanted columns of the source's query, with `batch_date` bound to `:date`."""
    source = request.source
    key = f"{request.section}.query"
    dialect = dialect_of(config, source.url_env, key)
    counted = dialect == "mysql"  # MySQL sends all of a result even if it is closed early, so it is counted first
    if counted:
        _refuse_too_many(config, request, batch_date, columns=len(request.wanted))
    with run_query(config, source.query or "", url_env=source.url_env, key=key, batch_date=batch_date) as result:
        positions = locate(result.header, request)
        parts: dict[str, list[pa.Array]] = {name: [] for name in positions}
        count = 0
        while True:
            values = result.next_columns(_FETCH_ROWS)
            if not values:
                break
            count += len(values[0])
            limits.check(request.name, rows=count, cells=count * len(positions))
            if count > _UNCOUNTED_ROWS and not counted:
                _refuse_too_many(config, request, batch_date, columns=len(positions))
                counted = True
            for name, index in positions.items():
                kinds = set(map(type, values[index])) - {type(None)}
                _refuse_other_kinds(kinds, result.header[index], request, dialect=dialect)
                parts[name].append(_as_text(values[index], kinds, source.decimal))
    columns = {name: pa.chunked_array(chunks, pa.string()) for name, chunks in parts.items()}
    return Table(request=request, header=result.header, columns=columns, places=numbered(1, count))


def _refuse_too_many(config: Config, request: Request, batch_date: date | None, *, columns: int) -> None:
    """Has the database count the rows, and raises if they are past a limit."""
    source = request.source
    most_rows = min(limits.ROWS, limits.CELLS // max(columns, 1))
    query = counting(source.query or "", most_rows + 1)
    key = f"{request.section}.query"
    with run_query(config, query, url_env=source.url_env, key=key, batch_date=batch_date) as result:
        rows = cast("int", result.next_columns(1)[0][0])
    limits.check(request.name, rows=rows, cells=rows * columns)


def _refuse_other_kinds(kinds: set[type], column: str, request: Request, *, dialect: str) -> None:
    """Raises for values such as bytes, lists and intervals, which other systems spell differently from Python."""
    for kind in kinds:
        if issubclass(kind, _PLAIN_VALUES):
            continue
        if issubclass(kind, bytes | bytearray | memoryview):
            what, conversion = "binary values", _BINARY_CASTS[dialect]
        else:
            what, conversion = f"values of the type {kind.__name__}", _TEXT_CASTS[dialect]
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
