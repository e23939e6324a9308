"""Reads the wanted columns of a Parquet file, in their own types."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.table import Request, Table, locate, numbered
from evalcore.stats.arrays import Ints

_PIECE_ROWS = 2**17
_BUFFER_BYTES = 2**22  # so that a piece of a huge row group is read without the rest


def read_parquet(file: pa.NativeFile, request: Request) -> Iterator[Table]:
    """The requested columns of a Parquet file: one table, or at least one if they are requested `in_pieces`.

    Its metadata is held to the limits before any cell is read.
    """
    try:
        metadata = pq.read_metadata(file)
        header = metadata.schema.to_arrow_schema().names
        own_names = {name: header[index] for name, index in locate(header, request).items()}
        columns = _Columns(file, metadata, request, own_names)
        if request.in_pieces and metadata.num_rows and own_names:
            yield from columns.pieces()
            return
        groups = list(range(metadata.num_row_groups))
        skipping = request.skipping
        if skipping and skipping.column in own_names:
            deciding = _Columns(file, metadata, request, {skipping.column: own_names[skipping.column]})
            groups = [group for group in groups if skipping.needed(deciding.read([group])).any()]
        yield columns.read(groups)
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.name} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None


class _Columns:
    """Reads some columns of a file. `own_names` gives the file's name for each wanted column."""

    def __init__(
        self, file: pa.NativeFile, metadata: pq.FileMetaData, request: Request, own_names: dict[str, str]
    ) -> None:
        self._request, self._own_names = request, own_names
        self._names = sorted(set(own_names.values()))
        self._header = tuple(metadata.schema.to_arrow_schema().names)
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._starts = np.cumsum([1, *(group.num_rows for group in self._groups)])
        paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
        self._positions = [index for index, path in enumerate(paths) if path in self._names]
        chunks = [group.column(index) for group in self._groups for index in self._positions]
        # Text that is stored as a dictionary is read as one, so that its full size is known before it is expanded.
        compact = {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 4 * chunk.num_values}
        self._int96 = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"}
        streaming = {"pre_buffer": False, "buffer_size": _BUFFER_BYTES} if request.in_pieces else {}
        # In nanoseconds, an INT96 placeholder such as 9999-12-31 would wrap round to a real date.
        self._reader = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=compact, coerce_int96_timestamp_unit="us", **streaming
        )

    def read(self, chosen: list[int]) -> Table:
        """These row groups, as one table."""
        self._refuse_too_much(chosen)
        cells = self._reader.read_row_groups(chosen, self._names)
        limits.check(self._request.name, size=_expanded_size(cells))
        places = [numbered(int(self._starts[group]), self._groups[group].num_rows) for group in chosen]
        return self._table(cells, np.concatenate([numbered(1, 0), *places]))

    def pieces(self) -> Iterator[Table]:
        """All rows, a piece at a time."""
        self._refuse_too_much(list(range(len(self._groups))))
        rows = size = 0
        for batch in self._reader.iter_batches(_PIECE_ROWS, columns=self._names, use_threads=False):
            cells = pa.table(batch)
            size += _expanded_size(cells)
            limits.check(self._request.name, size=size)
            yield self._table(cells, numbered(rows + 1, len(cells)))
            rows += len(cells)

    def _refuse_too_much(self, chosen: list[int]) -> None:
        groups = [self._groups[group] for group in chosen]
        rows = sum(group.num_rows for group in groups)
        size = sum(group.column(index).total_uncompressed_size for group in groups for index in self._positions)
        limits.check(self._request.name, size=size, rows=rows, cells=rows * len(self._own_names))

    def _table(self, cells: pa.Table, places: Ints) -> Table:
        request = self._request
        columns = plain_columns(cells, self._own_names, request)
        for name, own_name in self._own_names.items():
            # It names no zone, and Spark writes it in UTC.
            if own_name in self._int96 and request.source.timezone is None:
                columns[name] = columns[name].cast(pa.timestamp("us", "UTC"))
        return Table(request=request, header=self._header, columns=columns, places=places)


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
