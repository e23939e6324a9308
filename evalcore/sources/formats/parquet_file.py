"""Reads the wanted columns of a Parquet file, in their own types."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.rules.on_demand import OnDemand
from evalcore.sources import limits
from evalcore.sources.table import Columns, Request, Table, locate, numbered
from evalcore.stats.arrays import Ints

_PIECE_ROWS = 2**17
_BUFFER_BYTES = 2**22  # so that a piece of a huge row group is read without the rest

Reopen = Callable[[], AbstractContextManager[pa.NativeFile]]


def read_parquet(file: pa.NativeFile, request: Request, reopen: Reopen) -> Iterator[Table]:
    """The requested columns of a Parquet file: one table, or at least one if they are requested `in_pieces`.

    Its metadata is held to the limits before any cell is read. `reopen` serves columns that are requested `by_column`.
    """
    with _readable(request):
        metadata = pq.read_metadata(file)
        header = metadata.schema.to_arrow_schema().names
        own_names = {name: header[index] for name, index in locate(header, request).items()}
        columns = _Columns(metadata, request, own_names)
        if request.in_pieces and metadata.num_rows and own_names:
            yield from columns.pieces(file)
            return
        groups = list(range(metadata.num_row_groups))
        skipping = request.skipping
        if skipping and skipping.column in own_names:
            deciding = _Columns(metadata, request, {skipping.column: own_names[skipping.column]})
            groups = [group for group in groups if skipping.needed(deciding.read(file, [group])).any()]
        yield columns.on_demand(file, groups, reopen) if request.by_column else columns.read(file, groups)


@contextmanager
def _readable(request: Request) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.name} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None


class _Columns:
    """Reads some columns of a file. `own_names` gives the file's name for each wanted column."""

    def __init__(self, metadata: pq.FileMetaData, request: Request, own_names: dict[str, str]) -> None:
        self._metadata, self._request, self._own_names = metadata, request, own_names
        self._header = tuple(metadata.schema.to_arrow_schema().names)
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._starts = np.cumsum([1, *(group.num_rows for group in self._groups)])
        paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
        wanted = set(own_names.values())
        self._positions = [index for index, path in enumerate(paths) if path in wanted]
        chunks = [group.column(index) for group in self._groups for index in self._positions]
        # Text that is stored as a dictionary is read as one, so that its full size is known before it is expanded.
        self._compact = {
            chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 4 * chunk.num_values
        }
        self._long_text = {
            chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"
        } - self._compact
        self._int96 = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"}

    def read(self, file: pa.NativeFile, chosen: list[int]) -> Table:
        """These row groups, as one table."""
        self._refuse_too_much(chosen)
        return self._table(self._cells(file, chosen, self._own_names), self._places(chosen))

    def on_demand(self, file: pa.NativeFile, chosen: list[int], reopen: Reopen) -> Table:
        """The same table, but each column is read whenever it is asked for."""
        self._refuse_too_much(chosen, by_column=True)
        self._cells(file, [], self._own_names)  # refuses a column of the wrong type now

        def stretch(name: str, groups: list[int]) -> pa.ChunkedArray:
            with reopen() as again, _readable(self._request):
                return self._cells(again, groups, [name])[name]

        def column(name: str) -> pa.ChunkedArray:
            # Text is slow to decode, and all else waits for the ids, so it is read on every core.
            cores = pa.cpu_count() if self._own_names[name] in self._long_text else 1
            shares = [share.tolist() for share in np.array_split(chosen, max(1, min(cores, len(chosen))))]
            with ThreadPoolExecutor(cores) as pool:
                stretches = list(pool.map(partial(stretch, name), shares))
            cells = pa.chunked_array([chunk for some in stretches for chunk in some.chunks], stretches[0].type)
            limits.check(self._request.name, size=cells.nbytes)
            return cells

        return self._table(OnDemand({name: partial(column, name) for name in self._own_names}), self._places(chosen))

    def pieces(self, file: pa.NativeFile) -> Iterator[Table]:
        """All rows, a piece at a time."""
        self._refuse_too_much(list(range(len(self._groups))))
        reader = self._reader(file, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        rows = size = 0
        for batch in reader.iter_batches(_PIECE_ROWS, columns=sorted({*self._own_names.values()}), use_threads=False):
            cells = pa.table(batch)
            size += _expanded_size(cells)
            limits.check(self._request.name, size=size)
            yield self._table(self._plain(cells, self._own_names), numbered(rows + 1, len(cells)))
            rows += len(cells)

    def _reader(self, file: pa.NativeFile, **buffering: int) -> pq.ParquetFile:
        # In nanoseconds, an INT96 placeholder such as 9999-12-31 would wrap round to a real date.
        return pq.ParquetFile(
            file, metadata=self._metadata, read_dictionary=self._compact, coerce_int96_timestamp_unit="us", **buffering
        )

    def _refuse_too_much(self, chosen: list[int], *, by_column: bool = False) -> None:
        groups = [self._groups[group] for group in chosen]
        rows = sum(group.num_rows for group in groups)
        sizes = [sum(group.column(index).total_uncompressed_size for group in groups) for index in self._positions]
        cells = rows * len(self._own_names)
        limits.check(self._request.name, size=sum(sizes), rows=rows, cells=cells, by_column=by_column)
        limits.check(self._request.name, size=max(sizes, default=0))

    def _cells(self, file: pa.NativeFile, chosen: list[int], names: Collection[str]) -> Columns:
        own_names = sorted({self._own_names[name] for name in names})
        # One column is read on the caller's thread, and a row group at a time.
        several = len(own_names) > 1
        cells = self._reader(file, pre_buffer=several).read_row_groups(chosen, own_names, use_threads=several)
        limits.check(self._request.name, size=_expanded_size(cells))
        return self._plain(cells, names)

    def _plain(self, cells: pa.Table, names: Collection[str]) -> Columns:
        request = self._request
        columns = plain_columns(cells, {name: self._own_names[name] for name in names}, request)
        for name in names:
            # It names no zone, and Spark writes it in UTC.
            if self._own_names[name] in self._int96 and request.source.timezone is None:
                columns[name] = columns[name].cast(pa.timestamp("us", "UTC"))
        return columns

    def _places(self, chosen: list[int]) -> Ints:
        if len(chosen) == len(self._groups):
            return numbered(1, int(self._starts[-1]) - 1)
        places = [numbered(int(self._starts[group]), self._groups[group].num_rows) for group in chosen]
        return np.concatenate([numbered(1, 0), *places])

    def _table(self, columns: Columns, places: Ints) -> Table:
        return Table(request=self._request, header=self._header, columns=columns, places=places)


def plain_columns(cells: pa.Table, own_names: dict[str, str], request: Request) -> dict[str, pa.ChunkedArray]:
    """Arrow's columns under the wanted names. Raises `SourceError` for one whose type has no agreed spelling."""
    columns = {name: _without_views(cells[own_name]) for name, own_name in own_names.items()}
    if not request.every_column:
        for name, own_name in own_names.items():
            _refuse_other_types(own_name, columns[name].type, request)
    return columns


def is_plain(kind: pa.DataType) -> bool:
    """Whether a column of this type holds text, numbers, dates or UUIDs, which have one agreed spelling."""
    if pa.types.is_dictionary(kind):
        return is_plain(kind.value_type)
    text = kind in (pa.string(), pa.large_string(), pa.string_view(), pa.uuid(), pa.null())
    number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) or kind == pa.bool_()
    return bool(text or number or pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _refuse_other_types(column: str, kind: pa.DataType, request: Request) -> None:
    if is_plain(kind):
        return
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    remedy = f"CAST({column} AS string)"
    if _is_binary(kind):
        remedy = f"hex({column}), or {remedy} if its bytes are text"
    raise SourceError(
        f"Column {column!r} of {request.name} has the type {kind}. Export it as text or numbers, as in {remedy}."
    )


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with string views as plain strings, since few of pyarrow's functions take views."""
    if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        chunks = [chunk.dictionary.cast(pa.large_string()).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks, pa.large_string())
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _expanded_size(cells: pa.Table) -> int:
    return sum(_full_size(chunk) for column in cells.columns for chunk in column.chunks)


def _full_size(chunk: pa.Array) -> int:
    """The bytes that a chunk takes once its dictionary is undone."""
    if not pa.types.is_dictionary(chunk.type):
        return int(chunk.nbytes)
    return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py())
