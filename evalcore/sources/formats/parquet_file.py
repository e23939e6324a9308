"""Reads the wanted columns of a Parquet file, in their own types."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.table import Request, Table, locate, numbered


def read_parquet(file: pa.NativeFile, request: Request) -> Table:
    """The requested columns of a Parquet file. Its metadata is held to the limits before any cell is read."""
    try:
        metadata = pq.read_metadata(file)
        header = metadata.schema.to_arrow_schema().names
        own_names = {name: header[index] for name, index in locate(header, request).items()}
        groups = list(range(metadata.num_row_groups))
        skipping = request.skipping
        if skipping and skipping.column in own_names:
            read_one = _group_reader(file, metadata, request, {skipping.column: own_names[skipping.column]})
            groups = [group for group in groups if skipping.needed(read_one([group])).any()]
        return _group_reader(file, metadata, request, own_names)(groups)
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.name} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None


def _group_reader(
    file: pa.NativeFile, metadata: pq.FileMetaData, request: Request, own_names: dict[str, str]
) -> Callable[[list[int]], Table]:
    """A function that reads some row groups. `own_names` gives the file's name for each wanted column."""
    names = set(own_names.values())
    header = tuple(metadata.schema.to_arrow_schema().names)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    starts = np.cumsum([1, *(group.num_rows for group in groups)])
    positions = [index for index in range(metadata.num_columns) if metadata.schema.column(index).path in names]
    chunks = [group.column(index) for group in groups for index in positions]
    # Text that is stored as a dictionary is read as one, so that its full size is known before it is expanded.
    dictionaries = {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 4 * chunk.num_values}
    int96 = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"}
    # In nanoseconds, an INT96 placeholder such as 9999-12-31 would wrap round to a real date.
    reader = pq.ParquetFile(file, metadata=metadata, read_dictionary=dictionaries, coerce_int96_timestamp_unit="us")

    def read(chosen: list[int]) -> Table:
        rows = sum(groups[group].num_rows for group in chosen)
        size = sum(groups[group].column(index).total_uncompressed_size for group in chosen for index in positions)
        limits.check(request.name, size=size, rows=rows, cells=rows * len(own_names))
        cells = reader.read_row_groups(chosen, sorted(names))
        limits.check(request.name, size=sum(_full_size(chunk) for column in cells.columns for chunk in column.chunks))
        columns = plain_columns(cells, own_names, request)
        for name, own_name in own_names.items():
            if own_name in int96 and request.source.timezone is None:  # it names no zone, and Spark writes it in UTC
                columns[name] = columns[name].cast(pa.timestamp("us", "UTC"))
        places = [numbered(int(starts[group]), groups[group].num_rows) for group in chosen]
        return Table(request=request, header=header, columns=columns, places=np.concatenate([numbered(1, 0), *places]))

    return read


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


def _full_size(chunk: pa.Array) -> int:
    """The bytes that a chunk takes once its dictionary is undone."""
    if not pa.types.is_dictionary(chunk.type):
        return int(chunk.nbytes)
    return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py())
