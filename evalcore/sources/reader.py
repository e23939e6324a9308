"""Reads a configured source, whichever kind it is, into a table."""

import gzip
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from evalcore.config import Config, Source
from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.cells import as_typed
from evalcore.sources.csv_file import read_csv
from evalcore.sources.files import opened
from evalcore.sources.parquet_file import read_parquet
from evalcore.sources.sql import run_query
from evalcore.sources.table import Request, Table, locate, numbered
from evalcore.sources.where import rows_where
from evalcore.sources.xlsx_file import read_xlsx

_FETCH_ROWS = 50_000


def read_table(
    config: Config, source: Source, section: str, wanted: Sequence[str], sunday: date | None = None
) -> Table:
    """Those of the `wanted` columns that the source has, in the rows that its `where` keeps.

    `section` is the config table that declares the source. `sunday` fills `{date}` in a path and `:date` in a query.
    """
    names = tuple(dict.fromkeys((*wanted, *source.where)))
    if source.path is None:
        table = _read_query(config, Request(source, section, f"the {section} query", names), sunday)
    else:
        path = config.resolve(source.path.replace("{date}", sunday.isoformat()) if sunday else source.path)
        table = read_file(path, Request(source, section, path.name, names))
    return rows_where(table, tuple(wanted))


def read_file(path: Path, request: Request) -> Table:
    with opened(path, f"{request.section}.path") as file:
        modified = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
        match path.suffix.lower():
            case ".parquet" | ".pq":
                table = read_parquet(path, request)
            case ".xlsx" | ".xlsm":
                table = read_xlsx(file, request)
            case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".zip" | ".json" | ".jsonl":
                raise SourceError(f"{path.name} is in a format that is not read. Save it as CSV, Parquet or xlsx.")
            case ".gz":
                table = read_csv(_gunzip(file, request), request)
            case _:
                table = read_csv(file.read(), request)
    return replace(table, modified=modified)


def _gunzip(file: BinaryIO, request: Request) -> bytes:
    data = bytearray()
    try:
        with gzip.open(file) as stream:
            while block := stream.read(2**24):
                data += block
                limits.check(request.origin, size=len(data))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SourceError(f"{request.origin} is cut short or is not gzip. Deliver it again.") from None
    return bytes(data)


def _read_query(config: Config, request: Request, sunday: date | None) -> Table:
    source = request.source
    with run_query(config, source.query or "", source.url_env, f"{request.section}.query", sunday) as result:
        header = tuple(result.keys())
        found = locate(header, request)
        parts: dict[str, list[pa.Array]] = {name: [] for name in found}
        count = 0
        for rows in result.partitions(_FETCH_ROWS):
            count += len(rows)
            limits.check(request.origin, rows=count, cells=count * len(found))
            values = list(zip(*rows, strict=True))
            for name, index in found.items():
                parts[name].append(_as_text(values[index], source.decimal))
    columns = {name: pa.chunked_array(chunks, pa.string()) for name, chunks in parts.items()}
    return Table(request, header, columns, numbered(1, count))


def _as_text(values: Sequence[object], decimal: str) -> pa.Array:
    """SQLite lets one column mix types, and text is the one form that holds them all exactly."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {int}, {date}):
        return pa.array(values).cast(pa.string())
    return pa.array([as_typed(value, decimal, exact_below=2**53) for value in values], pa.string())
