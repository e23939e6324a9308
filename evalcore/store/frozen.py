"""Frozen batches and their outcomes, as Parquet named by content. They are written before the commit that names them."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalcore.rules.batch import Batch, Categories, Outcomes
from evalcore.store.files import Files

HEAD_ROWS = 65_536  # one row group: in key order, a random sample that is the same from week to week
_NUMERIC, _CATEGORY, _SHADOW = "numeric:", "category:", "shadow:"


def batch_file(digest: str) -> str:
    return f"batches/{digest}.parquet"


def outcomes_file(digest: str) -> str:
    return f"outcomes/{digest}.parquet"


def freeze_batch(files: Files, batch: Batch, digest: str) -> None:
    columns = {"customer_id": batch.ids, "key": batch.keys, "score": batch.scores}
    columns |= {_NUMERIC + name: values for name, values in batch.numeric.items()}
    columns |= {_SHADOW + name: values for name, values in batch.shadows.items()}
    for name, column in batch.categorical.items():
        codes = pa.array(column.codes, mask=column.codes < 0)
        columns[_CATEGORY + name] = pa.DictionaryArray.from_arrays(codes, pa.array(column.labels, pa.string()))
    if batch.listed is not None:
        columns["listed"] = batch.listed
    _write(files, batch_file(digest), pa.table(columns))


def thaw_batch(files: Files, digest: str, columns: Collection[str] | None = None, *, head: bool = False) -> Batch:
    """A frozen batch. `columns` limits the features and shadow scores read, and `head` the rows to `HEAD_ROWS`."""
    with files.reading(batch_file(digest)) as source:
        parquet = pq.ParquetFile(source, page_checksum_verification=True)
        names = [n for n in parquet.schema_arrow.names if columns is None or ":" not in n or _bare(n) in columns]
        table = parquet.read_row_group(0, names) if head else parquet.read(names)
    return Batch(
        ids=table["customer_id"].combine_chunks(),
        keys=table["key"].to_numpy(),
        scores=table["score"].to_numpy(),
        numeric={_bare(n): table[n].to_numpy() for n in names if n.startswith(_NUMERIC)},
        categorical={_bare(n): _categories(table[n]) for n in names if n.startswith(_CATEGORY)},
        shadows={_bare(n): table[n].to_numpy() for n in names if n.startswith(_SHADOW)},
        listed=table["listed"].to_numpy() if "listed" in names else None,
    )


def freeze_outcomes(files: Files, outcomes: Outcomes, digest: str) -> None:
    columns = {"churned": outcomes.churned, "excluded": outcomes.excluded, "weight": outcomes.weights}
    _write(files, outcomes_file(digest), pa.table(columns))


def thaw_outcomes(files: Files, digest: str) -> Outcomes:
    with files.reading(outcomes_file(digest)) as source:
        table = pq.ParquetFile(source, page_checksum_verification=True).read()
    return Outcomes(*(table[name].to_numpy() for name in ("churned", "excluded", "weight")))


def _write(files: Files, name: str, table: pa.Table) -> None:
    if files.exists(name):
        return
    repetitive = [column for column in table.column_names if column.startswith(_CATEGORY) or column == "weight"]
    with files.writing(name, durable=True) as sink:
        pq.write_table(
            table,
            sink,
            row_group_size=HEAD_ROWS,
            compression="lz4",
            use_dictionary=repetitive,
            write_statistics=False,
            write_page_checksum=True,
        )


def _bare(name: str) -> str:
    return name.partition(":")[2]


def _categories(column: pa.ChunkedArray) -> Categories:
    merged = column.combine_chunks()
    labels = merged.dictionary.to_pylist()
    order = sorted(range(len(labels)), key=labels.__getitem__)
    recode = np.full(len(labels) + 1, -1, np.int32)  # the last slot serves the blanks
    recode[order] = np.arange(len(labels))
    return Categories(tuple(labels[n] for n in order), recode[merged.indices.fill_null(-1).to_numpy()])
