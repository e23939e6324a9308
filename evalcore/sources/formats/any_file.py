"""Reads one file, in the format that its name ends in."""

import gzip
import os
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.formats.csv_file import count_lines, read_csv
from evalcore.sources.formats.files import opened
from evalcore.sources.formats.header import HEAD_ROWS
from evalcore.sources.formats.parquet_file import read_parquet
from evalcore.sources.formats.xlsx_file import read_xlsx
from evalcore.sources.table import Request, Table

PARQUET_MARK = b"PAR1"  # a Parquet file starts and ends with it
_UNMEASURED_BYTES = 2**28  # a text file of this size or more is measured before it is held


def is_parquet(name: str) -> bool:
    """Whether a file of this name is read as Parquet."""
    return name.lower().endswith((".parquet", ".pq"))


def holds_parquet(name: str, file: BinaryIO) -> bool:
    """Whether an open file is Parquet. Athena, Hive and BigQuery give theirs no ending, so then its start tells."""
    if PurePosixPath(name).suffix or not file.seekable():
        return is_parquet(name)
    start = file.read(len(PARQUET_MARK))
    file.seek(0)
    return start == PARQUET_MARK


def read_file(path: Path, request: Request) -> Table:
    """The requested columns of one local file."""
    with opened(path, f"{request.section}.path") as file:
        modified = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
        if holds_parquet(path.name, file):
            with pa.OSFile(str(path)) as native:
                table = read_parquet(native, request)
        else:
            table = read_text_or_sheet(file, request)
    return replace(table, modified=modified)


def read_text_or_sheet(file: BinaryIO, request: Request) -> Table:
    """The requested columns of an open file that is not Parquet."""
    match PurePosixPath(request.name).suffix.lower():
        case ".xlsx" | ".xlsm":
            return read_xlsx(file, request)
        case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".zip" | ".json" | ".jsonl" | ".orc" | ".avro":
            raise SourceError(f"{request.name} is in a format that is not read. Save it as CSV, Parquet or xlsx.")
        case ".duckdb" | ".sqlite" | ".sqlite3" as ending:
            dialect = "duckdb" if ending == ".duckdb" else "sqlite"
            raise SourceError(
                f"{request.name} is a database. Read it with {request.section}.query, and set "
                f"{request.source.url_env} to a URL such as {dialect}:///{request.name}."
            )
        case ".gz":
            return read_csv(_gunzip(file, request), request)
        case _:
            return read_csv(_text_within_limits(file, request), request)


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
