"""Reads the wanted columns of a Parquet file, in their own types."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.table import Request, Table, locate, numbered


def read_parquet(path: Path, request: Request) -> Table:
    try:
        with pa.OSFile(str(path)) as file:
            metadata = pq.read_metadata(file)
            header = metadata.schema.to_arrow_schema().names
            found = {name: header[index] for name, index in locate(header, request).items()}
            chunks = _chunks(metadata, set(found.values()))
            size = sum(chunk.total_uncompressed_size for chunk in chunks)
            limits.check(request.origin, size=size, rows=metadata.num_rows, cells=metadata.num_rows * len(found))
            # Text that is stored as a dictionary is read as one, so that its full size is known before it is taken up.
            repeated = {
                chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 4 * chunk.num_values
            }
            cells = pq.ParquetFile(file, metadata=metadata, read_dictionary=repeated).read(sorted(set(found.values())))
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.origin} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None
    limits.check(request.origin, size=sum(_full_size(chunk) for column in cells.columns for chunk in column.chunks))
    columns = {name: _without_views(cells[own]) for name, own in found.items()}
    return Table(request, tuple(header), columns, numbered(1, metadata.num_rows))


def _chunks(metadata: pq.FileMetaData, names: set[str]) -> list[pq.ColumnChunkMetaData]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    every = (group.column(index) for group in groups for index in range(group.num_columns))
    return [chunk for chunk in every if chunk.path_in_schema in names]


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few of pyarrow's functions take string views."""
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _full_size(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return int(chunk.nbytes)
    return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py())
