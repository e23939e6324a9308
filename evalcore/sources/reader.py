"""Reads a configured source, whichever kind it is, into a table."""

import gzip
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import BinaryIO

from evalcore.config.schema import Config
from evalcore.config.sources import Source
from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.formats.csv_file import count_lines, read_csv
from evalcore.sources.formats.files import opened
from evalcore.sources.formats.header import HEAD_ROWS
from evalcore.sources.formats.parquet_file import read_parquet
from evalcore.sources.formats.query_rows import read_query
from evalcore.sources.formats.xlsx_file import read_xlsx
from evalcore.sources.table import Request, Table
from evalcore.sources.where import rows_where

_UNMEASURED_BYTES = 2**28  # a text file of this size or more is measured before it is held


def read_table(
    config: Config, source: Source, *, section: str, wanted: Sequence[str], batch_date: date | None = None
) -> Table:
    """Those of the `wanted` columns that the source has, in the rows that its `where` keeps.

    `section` is the config table that declares the source. `batch_date` fills `{date}` in a path and `:date` in a
    query.
    """
    names = tuple(dict.fromkeys((*wanted, *source.where)))
    if source.path is None:
        table = read_query(config, Request(source, section, names), batch_date)
    else:
        location = source.path
        if batch_date:
            location = location.replace("{date}", batch_date.isoformat())
        path = config.resolve(location)
        table = read_file(path, Request(source, section, names, file_name=path.name))
    return rows_where(table, tuple(wanted))


def read_file(path: Path, request: Request) -> Table:
    """The requested columns of one file, read in the format that its name ends in."""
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
                table = read_csv(_text_within_limits(file, request), request)
    return replace(table, modified=modified)


def _gunzip(file: BinaryIO, request: Request) -> bytes:
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            return _text_within_limits(stream, request)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SourceError(f"{request.name} is cut short or is not gzip. Deliver it again.") from None


def _text_within_limits(stream: BinaryIO | gzip.GzipFile, request: Request) -> bytes:
    """All of a text file. A large one is measured first, a block at a time, so that refusing it takes little memory."""
    data = stream.read(_UNMEASURED_BYTES)
    if len(data) < _UNMEASURED_BYTES:
        return data
    size = lines = 0
    while data:
        size += len(data)
        line_ends = count_lines(data)
        if not line_ends and len(data) > limits.LINE_BYTES:
            raise SourceError(f"{request.name} has a row of over {limits.LINE_BYTES:,} bytes. Export it again as CSV.")
        lines += line_ends
        rows = lines - HEAD_ROWS  # some of the first lines may stand above the header
        limits.check(request.name, size=size, rows=rows, cells=rows * len(request.wanted))
        data = stream.read(2 * limits.LINE_BYTES)
    stream.seek(0)
    return stream.read(size)
