"""Reads the wanted columns of a Parquet file, in their own types."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.table import Request, Table, locate, numbered


def read_parquet(file: BinaryIO, request: Request) -> Table:
    try:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        found = {name: schema.names[index] for name, index in locate(schema.names, request).items()}
        names = sorted(set(found.values()))
        size = sum(
            chunk.total_uncompressed_size
            for group in map(metadata.row_group, range(metadata.num_row_groups))
            for chunk in map(group.column, range(group.num_columns))
            if chunk.path_in_schema in names
        )
        limits.check(request.origin, size=size, rows=metadata.num_rows, cells=metadata.num_rows * len(found))
        # Text stays a dictionary, so a long value that is repeated in every row is held once.
        texts = [name for name in names if name != found.get(request.source.customer_id)]
        cells = pq.ParquetFile(file, metadata=metadata, read_dictionary=_leaves(metadata, texts)).read(names)
    except (pa.ArrowException, OSError):
        raise SourceError(
            f"{request.origin} is not a readable Parquet file: it is cut short or is another format. Export it again."
        ) from None
    columns = {name: cells[own] for name, own in found.items()}
    return Table(request, tuple(schema.names), columns, numbered(1, metadata.num_rows))


def _leaves(metadata: pq.FileMetaData, names: list[str]) -> list[int]:
    return [index for index in range(metadata.num_columns) if metadata.schema.column(index).path in names]
