"""Reads one Sunday's batch. What is amiss inside it is returned as data, so that every fault is reported at once."""

import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered
from evalcore.rules.batch import BLANK_KEY, Batch, Categories, Delivery, Unreadable, customer_keys
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.cells.text import read_categories, read_ids
from evalcore.sources.cells.times import read_times
from evalcore.sources.reader import read_table
from evalcore.sources.slipped_ids import Customers, slipped_labels, without_labels
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Keys

_FEW_CATEGORIES = 1000
_MOST_VERSIONS = 5

T = TypeVar("T")
ColumnReader = Callable[[Table, str], tuple[T, Unreadable | None]]


def read_batch(config: Config, batch_date: date) -> Delivery:
    """Raises `NotDelivered` if there is no batch yet, and `SourceError` if there is no table to be made of it."""
    source, features = config.batches, config.features
    optional = filter(None, (source.listed, source.model_version, source.features_as_of))
    needed = tuple(dict.fromkeys((source.customer_id, source.score, *features.names, *optional)))
    table = read_table(config, source, "batches", (*needed, *config.compare.shadow_columns), batch_date)
    if source.query and not len(table):
        raise NotDelivered(
            f"batches.query has no rows for {batch_date}. Load that Sunday's scores, or correct the query."
        )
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
    batch = Batch(
        ids,
        keys,
        scores().get(source.score, np.full(len(table), np.nan)),
        numeric(),
        categorical(),
        shadows(),
        _only(listed()),
    )
    times, models = _only(as_of()), _only(versions())
    ordered, blank = batch.in_key_order(), keys == BLANK_KEY
    repeated = pd.Index(keys).duplicated() & ~blank if (ordered.keys[1:] == ordered.keys[:-1]).any() else blank[:0]
    known = Customers(keys, ordered.keys, _unidentified(keys, repeated), ~batch.valid_scores)

    def ids_among(name: str, column: Categories) -> Bools:
        slipped = slipped_labels(column, known)
        if slipped.any():
            fault = table.unreadable(name, np.append(slipped, False)[column.codes], fact("unreadable.slipped_id"))
            unreadable.update({name: fault} if fault else {})
        return slipped

    categories = {
        name: without_labels(ordered.categorical[name], ids_among(name, column))
        for name, column in batch.categorical.items()
    }
    ordered = replace(ordered, categorical=categories)
    if models and source.model_version:
        models = without_labels(models, ids_among(source.model_version, models))
    return Delivery(
        ordered,
        table.request.origin,
        absent=absent,
        present=tuple(filter(None, table.header)),
        unreadable=tuple(unreadable.values()),
        versions=_versions(models) if models else (),
        features_as_of=None if times is None else times[~np.isnat(times)],
        delivered_at=table.modified,
        notes=(*table.notes, *_near_twins(ordered)),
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


def _unidentified(keys: Keys, repeated: Bools) -> Bools:
    """The rows whose id is blank or is in another row too."""
    blank: Bools = keys == BLANK_KEY
    return blank | pd.Index(keys).isin(keys[repeated]) if repeated.any() else blank


def _versions(column: Categories) -> tuple[str, ...]:
    """The distinct versions. A stray value may be anything that a shifted row put there, so it counts as a blank."""
    counts = np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]
    stray = (counts * _MOST_VERSIONS < len(column.codes)) | (len(column.labels) > _MOST_VERSIONS)
    column = without_labels(column, stray)
    return ("", *column.labels) if (column.codes < 0).any() else column.labels


def _near_twins(batch: Batch) -> Iterator[Fact]:
    """`Basic` and `basic` may be two plans or one slip, so they stay apart and are pointed out."""
    for name, column in batch.categorical.items():
        seen: dict[str, str] = {}
        for label in column.labels if len(column.labels) <= _FEW_CATEGORIES else ():
            twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip(".。"), label)
            if twin != label:
                yield fact("similar_categories", column=name, first=twin[:40], second=label[:40])
                break
