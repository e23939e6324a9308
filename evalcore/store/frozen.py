"""Frozen batches and their outcomes, as Parquet named by content.

Each is written before the commit of the ledger transaction that names it: inside that transaction, or by a backfill
that holds its lock. So whoever holds both locks knows that a file which nothing names is not about to be named.
"""

import base64
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalcore.config.scores import ScoreKind
from evalcore.digest import digest as digest_of
from evalcore.errors import StoreError
from evalcore.rules.batch import Batch, Categories, Outcomes
from evalcore.rules.on_demand import OnDemand
from evalcore.spool import Room, Spool
from evalcore.store.files import Files

BATCHES, OUTCOMES = "batches", "outcomes"
HEAD_ROWS = 65_536  # one row group: in key order, a random sample that is the same from week to week
_WRITTEN_AT_ONCE = 4 * HEAD_ROWS
_THAWED_IN_MEMORY = 2**28  # bytes of each batch, since a job may hold several
_NUMERIC, _CATEGORY, _SHADOW = "numeric:", "category:", "shadow:"
_TERM = "term."  # no colon, since terms are read whichever features are asked for
_FLAGS = ("listed", "barred", "barred_for")
_SCORE_COLUMNS: dict[ScoreKind, str] = {"probability": "score", "rank": "rank"}  # the name tells the kind
_SEAL = b"churnwatch"
_NO_DIGEST = "0" * 32  # in the name of a file that is being written


class DamagedFile(StoreError):
    """A frozen file is missing, or is not what was written."""


def batch_file(digest: str) -> str:
    """The name of the frozen batch with this digest."""
    return f"{BATCHES}/{digest}.parquet"


def lost_marker(digest: str) -> str:
    """A person creates this file to say that the batch is gone for good."""
    return f"{BATCHES}/{digest}.lost"


def outcomes_file(digest: str) -> str:
    """The name of the frozen outcomes with this digest."""
    return f"{OUTCOMES}/{digest}.parquet"


def frozen_files(files: Files) -> list[str]:
    """Every file named for a digest, half-written ones included. A user's own files in those folders are not."""
    names = [*files.names(BATCHES), *files.names(OUTCOMES)]
    return [name for name in names if re.match(r"\w+/[0-9a-f]{32}\.(parquet|lost)", name)]


def freeze_batch(files: Files, batch: Batch, digest: str) -> None:
    """A whole file is left alone, and a damaged one is written again."""
    if not is_whole(thaw_batch, files, digest):
        freeze_new_batch(files, batch, lambda: digest)


def freeze_new_batch(files: Files, batch: Batch, digest: Callable[[], str]) -> None:
    """Writes the file in any case. The digest is asked for last, so it can be worked out meanwhile."""
    starts = range(0, max(len(batch), 1), _WRITTEN_AT_ONCE)
    tables = (_as_table(batch.take(slice(first, first + _WRITTEN_AT_ONCE))) for first in starts)
    _write(files, batch_file, digest, tables, rows=len(batch))


def _as_table(batch: Batch) -> pa.Table:
    columns = {"customer_id": batch.ids, "key": batch.keys, _SCORE_COLUMNS[batch.score_is]: batch.scores}
    columns |= {_NUMERIC + name: values for name, values in batch.numeric.items()}
    columns |= {_SHADOW + name: values for name, values in batch.shadows.items()}
    for name, column in batch.categorical.items():
        codes = pa.array(column.codes, mask=column.codes < 0)
        labels = pa.array(column.labels, pa.string())
        columns[_CATEGORY + name] = pa.DictionaryArray.from_arrays(codes, labels, safe=False)
    columns |= {_TERM + name: values for name, values in batch.terms.items()}
    columns |= {name: getattr(batch, name) for name in _FLAGS if getattr(batch, name) is not None}
    return pa.table(columns)


def thaw_batch(
    files: Files, digest: str, columns: Collection[str] | None = None, *, head: bool = False, ids: bool = True
) -> Batch:
    """A frozen batch. `columns` limits the features and shadow scores read, and `head` the rows to `HEAD_ROWS`.

    Without `ids`, which take longest to read, every id is null.
    """
    with _opened(files, batch_file(digest)) as parquet:
        names = [n for n in parquet.schema_arrow.names if columns is None or ":" not in n or _bare(n) in columns]
        score_is = next(kind for kind, column in _SCORE_COLUMNS.items() if column in names)
        fetchers = _fetchers(parquet, [name for name in names if ids or name != "customer_id"], head=head)
        keys = fetchers["key"]()

        def group(prefix: str) -> Mapping[str, Any]:
            return OnDemand({n.removeprefix(prefix): fetch for n, fetch in fetchers.items() if n.startswith(prefix)})

        return Batch(
            ids=fetchers["customer_id"]() if ids else pa.nulls(len(keys)),
            keys=keys,
            scores=fetchers[_SCORE_COLUMNS[score_is]](),
            score_is=score_is,
            numeric=group(_NUMERIC),
            categorical=group(_CATEGORY),
            shadows=group(_SHADOW),
            terms=group(_TERM),
            **{name: fetchers[name]() for name in _FLAGS if name in names},
        )


def _fetchers(parquet: pq.ParquetFile, names: list[str], *, head: bool) -> dict[str, Callable[[], Any]]:
    """Reads these columns, as many at once as fit in memory, and returns the function that gives each."""
    spool = Spool(in_memory=_THAWED_IN_MEMORY)
    at_once = len(names) if head else max(1, _THAWED_IN_MEMORY // (8 * max(parquet.metadata.num_rows, 1)))
    fetchers: dict[str, Callable[[], Any]] = {}
    for first in range(0, len(names), at_once):
        table = _rows(parquet, names[first : first + at_once], head=head)
        for name in table.column_names:
            if name == "customer_id":
                fetchers[name] = partial(_as_it_is, table[name].combine_chunks())
            elif name.startswith(_CATEGORY):
                column = _categories(table[name])
                fetchers[name] = partial(_with_labels, column.labels, spool.room_with(column.codes))
            else:
                fetchers[name] = spool.room_with(table[name].to_numpy()).read
    return fetchers


def _as_it_is(ids: pa.Array) -> pa.Array:
    return ids


def _with_labels(labels: tuple[str, ...], codes: Room) -> Categories:
    return Categories(labels, codes.read())


def packed_bars(batch: Batch) -> str:
    """Who of a batch is barred and why, as short text. With it, the delivered file can mend a damaged frozen one."""
    assert batch.barred_for is not None
    return base64.b64encode(zlib.compress(batch.barred_for.tobytes())).decode()


def with_bars(batch: Batch, packed: str | None) -> Batch:
    """The batch as it was when `packed_bars` was taken of it."""
    if packed is None:
        return batch
    flags = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
    return replace(batch, barred=flags > 0, barred_for=flags)


def freeze_outcomes(files: Files, outcomes: Outcomes, digest: str) -> None:
    """A whole file is left alone, and a damaged one is written again."""
    if not is_whole(thaw_outcomes, files, digest):
        columns = {"churned": outcomes.churned, "excluded": outcomes.excluded, "weight": outcomes.weights}
        _write(files, outcomes_file, lambda: digest, iter([pa.table(columns)]), rows=len(outcomes.churned))


def thaw_outcomes(files: Files, digest: str) -> Outcomes:
    """Frozen outcomes. Raises `DamagedFile` if they are missing or damaged."""
    with _opened(files, outcomes_file(digest)) as parquet:
        table = _rows(parquet, ["churned", "excluded", "weight"])
        return Outcomes(*(column.to_numpy() for column in table.columns))


def is_whole(thaw: Callable[[Files, str], Batch | Outcomes], files: Files, digest: str) -> bool:
    """Whether the file that `thaw` reads is there and still has this digest."""
    try:
        return thaw(files, digest).digest() == digest
    except DamagedFile:
        return False


def _write(
    files: Files, name_of: Callable[[str], str], digest: Callable[[], str], tables: Iterator[pa.Table], *, rows: int
) -> None:
    """Writes one file from `tables`, which are at least one and have so many `rows` in all."""
    table = next(tables)
    repetitive = [column for column in table.column_names if column.startswith(_CATEGORY) or column == "weight"]
    # Only categories have nulls. A column that can have none is written in half the time.
    fields = [field.with_nullable(field.name.startswith(_CATEGORY)) for field in table.schema]
    schema = pa.schema(fields)
    with (
        files.writing(name_of(_NO_DIGEST), durable=True, final_name=lambda: name_of(digest())) as sink,
        pq.ParquetWriter(
            sink,
            schema,
            compression="lz4",
            use_dictionary=repetitive,
            write_statistics=False,
            write_page_checksum=True,
            write_batch_size=HEAD_ROWS,
        ) as writer,
    ):
        while table is not None:
            writer.write_table(pa.table(table.columns, schema=schema), row_group_size=HEAD_ROWS)
            table = next(tables, None)
        writer.add_key_value_metadata({_SEAL: _seal(name_of(digest()), schema, rows)})


def _seal(name: str, schema: pa.Schema, rows: int) -> bytes:
    """Parquet's checksums cover the pages. This covers the footer, and a file under another's name."""
    return digest_of(name, [(field.name, str(field.type)) for field in schema], rows).encode()


@contextmanager
def _opened(files: Files, name: str) -> Iterator[pq.ParquetFile]:
    def fault(state: str) -> DamagedFile:
        return DamagedFile(
            f"The frozen file {files.location(name)} is {state}. Restore it from a backup, "
            "or deliver the same batch again and run `churnwatch backfill` over its date."
        )

    if not files.exists(name):
        raise fault("missing")
    with files.reading(name) as source:
        try:
            parquet = pq.ParquetFile(source, page_checksum_verification=True)
            schema = parquet.schema_arrow
            if (parquet.metadata.metadata or {}).get(_SEAL) != _seal(name, schema, parquet.metadata.num_rows):
                raise fault("damaged")
            yield parquet
        except (OSError, ValueError, LookupError, pa.ArrowException) as error:
            if isinstance(error, OSError) and error.errno:
                raise  # the system's failure to read, where Parquet's own complaints have no number
            raise fault("damaged") from None


def _rows(parquet: pq.ParquetFile, names: list[str], *, head: bool = False) -> pa.Table:
    table = parquet.read_row_group(0, names) if head else parquet.read(names)
    stored = parquet.metadata.num_rows
    if len(table) != (min(stored, HEAD_ROWS) if head else stored):
        raise ValueError("rows are missing")
    return table


def _bare(name: str) -> str:
    return name.partition(":")[2]


def _categories(column: pa.ChunkedArray) -> Categories:
    merged = column.combine_chunks()
    labels = merged.dictionary.to_pylist()
    order = sorted(range(len(labels)), key=labels.__getitem__)
    recode = np.full(len(labels) + 1, -1, np.int32)  # the last slot serves the blanks
    recode[order] = np.arange(len(labels))
    return Categories(tuple(labels[n] for n in order), recode[merged.indices.fill_null(-1).to_numpy()])
