"""Reads one file, in the format that its name ends in."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa
import pyarrow.fs

from evalcore.errors import NotDelivered, SourceError
from evalcore.sources import limits
from evalcore.sources.formats.csv_file import count_lines, read_csv
from evalcore.sources.formats.files import opened
from evalcore.sources.formats.header import HEAD_ROWS
from evalcore.sources.formats.parquet_file import read_parquet
from evalcore.sources.formats.places import explained
from evalcore.sources.formats.xlsx_file import read_xlsx
from evalcore.sources.table import Request, Table

PARQUET_MARK = b"PAR1"  # a Parquet file starts and ends with it
_UNMEASURED_BYTES = 2**28  # a text file of this size or more is measured before it is held
_PIECE_BYTES = 3 * 2**20  # less than a block of pyarrow, which would first search a longer text for its row ends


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


def read_file(path: Path, request: Request) -> Iterator[Table]:
    """The requested columns of one local file: one table, or at least one if they are requested `in_pieces`."""
    by_column = request.by_column and is_parquet(path.name)
    with opened(path, f"{request.section}.path", by_column=by_column) as file, pa.OSFile(str(path)) as native:
        status = os.fstat(file.fileno())
        if holds_parquet(path.name, file):
            filesystem = pyarrow.fs.LocalFileSystem()
            info = filesystem.get_file_info(str(path))
            again = partial(reopened, filesystem, info.path, name=path.name, was=(info.size, info.mtime))
            tables = read_parquet(native, request.for_size(status.st_size), again)
        else:
            tables = read_text_or_sheet(file, request)
        for table in tables:
            yield replace(table, modified=datetime.fromtimestamp(status.st_mtime, UTC))
        now = os.fstat(file.fileno())
        # Only a file that has grown may have been added to, rather than written anew.
        if now.st_size <= status.st_size and (now.st_size, now.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
            raise _changed(path.name)


@contextmanager
def reopened(
    filesystem: pyarrow.fs.FileSystem, path: str, *, name: str, was: tuple[int, datetime | None]
) -> Iterator[pa.NativeFile]:
    """A file that was read before, open again. Raises `NotDelivered` if it no longer has that size and time."""
    with explained(name), filesystem.open_input_file(path) as file:
        try:
            yield file
        finally:
            info = filesystem.get_file_info(path)
            if (info.size, info.mtime) != was:
                raise _changed(name) from None


def _changed(name: str) -> NotDelivered:
    return NotDelivered(f"{name} changed while it was read. Run again once its writer has finished.")


def read_text_or_sheet(file: BinaryIO, request: Request) -> Iterator[Table]:
    """The requested columns of an open file that is not Parquet."""
    match PurePosixPath(request.name).suffix.lower():
        case ".xlsx" | ".xlsm":
            return iter([read_xlsx(file, request)])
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
            return read_csv(_blocks(file, request), request)


def _gunzip(file: BinaryIO, request: Request) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            yield from _blocks(stream, request)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SourceError(f"{request.name} is cut short or is not gzip. Deliver it again.") from None


def _blocks(stream: BinaryIO | gzip.GzipFile, request: Request) -> Iterator[bytes]:
    """A text file's bytes. A large one is measured before it is held whole, so that refusing it takes little memory."""
    if request.in_pieces:
        yield from _within_limits(stream, request)
        return
    data = stream.read(_UNMEASURED_BYTES)
    if len(data) == _UNMEASURED_BYTES:
        del data
        stream.seek(0)
        size = sum(map(len, _within_limits(stream, request)))
        stream.seek(0)
        data = stream.read(size)
    yield data


def _within_limits(stream: BinaryIO | gzip.GzipFile, request: Request) -> Iterator[bytes]:
    """The text a block at a time. Raises `SourceError` at the block that takes it past a limit."""
    size = lines = unbroken = 0
    for block in iter(partial(stream.read, min(_PIECE_BYTES, limits.LINE_BYTES)), b""):
        line_ends = count_lines(block)
        size, lines, unbroken = size + len(block), lines + line_ends, 0 if line_ends else unbroken + len(block)
        if unbroken > limits.LINE_BYTES:
            raise SourceError(f"{request.name} has a row of over {limits.LINE_BYTES:,} bytes. Export it again as CSV.")
        rows = lines - HEAD_ROWS  # some of the first lines may stand above the header
        limits.check(request.name, size=size, rows=rows, cells=rows * len(request.wanted))
        yield block
