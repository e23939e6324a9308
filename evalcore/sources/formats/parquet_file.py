"""Reads the wanted columns of a Parquet file, in their own types."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.table import Request, Table, locate, numbered


def read_parquet(path: Path, request: Request) -> Table:
    """The requested columns of the file at `path`. Its metadata is held to the limits before any cell is read."""
    try:
        with pa.OSFile(str(path)) as file:
            metadata = pq.read_metadata(file)
            header = metadata.schema.to_arrow_schema().names
            own_names = {name: header[index] for name, index in locate(header, request).items()}
            chunks = _chunks(metadata, set(own_names.values()))
            size = sum(chunk.total_uncompressed_size for chunk in chunks)
            limits.check(request.name, size=size, rows=metadata.num_rows, cells=metadata.num_rows * len(own_names))
            # Text that is stored as a dictionary is read as one, so that its full size is known before it is expanded.
            dictionaries = {
                chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 4 * chunk.num_values
            }
            # In nanoseconds, an INT96 placeholder such as 9999-12-31 would wrap round to a real date.
            reader = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=dictionaries, coerce_int96_timestamp_unit="us"
            )
            cells = reader.read(sorted(set(own_names.values())))
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.name} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None
    limits.check(request.name, size=sum(_full_size(chunk) for column in cells.columns for chunk in column.chunks))
    columns = {name: _without_views(cells[own_name]) for name, own_name in own_names.items()}
    int96 = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"}
    for name, own_name in own_names.items():
        if not request.every_column:
            _refuse_other_types(own_name, columns[name].type, request)
        if own_name in int96 and request.source.timezone is None:  # the type names no zone, and Spark writes it in UTC
            columns[name] = columns[name].cast(pa.timestamp("us", "UTC"))
    return Table(request=request, header=tuple(header), columns=columns, places=numbered(1, metadata.num_rows))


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


def _chunks(metadata: pq.FileMetaData, names: set[str]) -> list[pq.ColumnChunkMetaData]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    every = (group.column(index) for group in groups for index in range(group.num_columns))
    return [chunk for chunk in every if chunk.path_in_schema in names]


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with string views as plain strings, since few of pyarrow's functions take views."""
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _full_size(chunk: pa.Array) -> int:
    """The bytes that a chunk takes once its dictionary is undone."""
    if not pa.types.is_dictionary(chunk.type):
        return int(chunk.nbytes)
    return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py())
