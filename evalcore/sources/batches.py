"""Reads one Sunday's batch. What is amiss inside it is returned as data, so that every fault is reported at once."""

import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config import Config
from evalcore.errors import NotDelivered
from evalcore.rules.batch import BLANK_KEY, Batch, Categories, Delivery, Unreadable, customer_keys
from evalcore.sources.cells import mask, read_categories, read_ids
from evalcore.sources.numbers import read_flags, read_numbers
from evalcore.sources.reader import read_table
from evalcore.sources.table import Table
from evalcore.sources.times import read_times
from evalcore.stats.arrays import Keys

_FEW_CATEGORIES = 1000
_NO_ACCIDENT = 10  # rows whose category is their own id

T = TypeVar("T")
ColumnReader = Callable[[Table, str], tuple[T, Unreadable | None]]


def read_batch(config: Config, sunday: date) -> Delivery:
    """Raises `NotDelivered` if there is no batch yet, and `SourceError` if there is no table to be made of it."""
    source, features = config.batches, config.features
    optional = filter(None, (source.listed, source.model_version, source.features_as_of))
    needed = tuple(dict.fromkeys((source.customer_id, source.score, *features.names, *optional)))
    table = read_table(config, source, "batches", (*needed, *config.compare.shadow_columns), sunday)
    if source.query and not len(table):
        raise NotDelivered(f"batches.query has no rows for {sunday}. Load that Sunday's scores, or correct the query.")
    unreadable: dict[str, Unreadable] = {}

    with ThreadPoolExecutor(pa.cpu_count()) as pool:

        def start(reader: ColumnReader[T], *names: str | None) -> Callable[[], dict[str, T]]:
            """Begin on those of `names` that are there. The result waits for them."""
            futures = {name: pool.submit(reader, table, name) for name in names if name and name in table.columns}

            def finish() -> dict[str, T]:
                results = {name: future.result() for name, future in futures.items()}
                unreadable.update({name: fault for name, (_, fault) in results.items() if fault})
                return {name: values for name, (values, _) in results.items()}

            return finish

        customers = start(_read_customers, source.customer_id)
        scores = start(read_numbers, source.score)
        numeric = start(partial(read_numbers, yes_no=True), *features.numeric)
        categorical = start(read_categories, *features.categorical)
        shadows = start(read_numbers, *config.compare.shadow_columns)
        listed = start(read_flags, source.listed)
        versions = start(read_categories, source.model_version)
        as_of = start(partial(read_times, zone=config.zone), source.features_as_of)

    absent = tuple(name for name in needed if name not in table.columns)
    table.columns.clear()  # the raw cells go before the rows are sorted into a second copy
    pa.default_memory_pool().release_unused()
    ids, keys = _only(customers()) or _nobody(len(table))
    categories = {}
    for name, column in categorical().items():
        categories[name], fault = _without_ids(table, name, column, ids)
        unreadable.update({name: fault} if fault else {})
    batch = Batch(
        ids,
        keys,
        scores().get(source.score, np.full(len(table), np.nan)),
        numeric(),
        categories,
        shadows(),
        _only(listed()),
    )
    times, models = _only(as_of()), _only(versions())
    ordered, blank = batch.in_key_order(), keys == BLANK_KEY
    repeated = pd.Index(keys).duplicated() & ~blank if (ordered.keys[1:] == ordered.keys[:-1]).any() else blank[:0]
    return Delivery(
        ordered,
        table.request.origin,
        absent=absent,
        present=tuple(filter(None, table.header)),
        unreadable=tuple(unreadable.values()),
        versions=_distinct(models) if models else (),
        features_as_of=None if times is None else times[~np.isnat(times)],
        delivered_at=table.modified,
        notes=(*table.notes, *_near_twins(batch)),
        first_blank_id=table.place(blank) if blank.any() else None,
        first_repeated_id=table.place(repeated) if repeated.any() else None,
    )


def _only(columns: dict[str, T]) -> T | None:
    return next(iter(columns.values()), None)


def _read_customers(table: Table, name: str) -> tuple[tuple[pa.Array, Keys], Unreadable | None]:
    ids, fault = read_ids(table, name)
    return (ids, customer_keys(ids)), fault


def _nobody(count: int) -> tuple[pa.Array, Keys]:
    return pa.repeat(pa.scalar("", pa.large_string()), count), np.repeat(BLANK_KEY, count)


def _without_ids(table: Table, name: str, column: Categories, ids: pa.Array) -> tuple[Categories, Unreadable | None]:
    """Labels are quoted in pages and messages, so ids that have slipped into a category column become blanks."""
    if len(column.labels) < _NO_ACCIDENT:
        return column, None
    row_of = np.zeros(len(column.labels) + 1, np.int32)
    row_of[column.codes] = np.arange(len(ids), dtype=np.int32)
    labels = pa.array([*column.labels, None], ids.type)
    slipped = mask(pc.equal(ids.take(row_of), labels))  # by one row of each label, which is quick
    if slipped.sum() >= _NO_ACCIDENT:
        slipped[column.codes[~mask(pc.equal(ids, labels.take(column.codes % len(labels))))]] = False
    if slipped.sum() < _NO_ACCIDENT:
        return column, None
    codes = np.where(slipped, -1, np.cumsum(~slipped) - 1).astype(np.int32)
    codes[-1] = -1
    kept = Categories(tuple(compress(column.labels, ~slipped)), codes[column.codes])
    return kept, table.unreadable(name, slipped[column.codes], "It is the row's own id. Look for shifted columns.")


def _distinct(column: Categories) -> tuple[str, ...]:
    return ("", *column.labels) if (column.codes < 0).any() else column.labels


def _near_twins(batch: Batch) -> Iterator[str]:
    """`Basic` and `basic` may be two plans or one slip, so they stay apart and are pointed out."""
    for name, column in batch.categorical.items():
        seen: dict[str, str] = {}
        for label in column.labels if len(column.labels) <= _FEW_CATEGORIES else ():
            twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip(".。"), label)
            if twin != label:
                yield f"{name} has both {twin[:40]!r} and {label[:40]!r}. They count as two categories."
                break
