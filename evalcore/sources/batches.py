"""Reads one batch. What is amiss inside it is returned as data, so that every fault is reported at once."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered
from evalcore.rules.batch import Batch, Categories, Delivery, Instants, Unreadable, blank_key, customer_keys
from evalcore.rules.contact.exclusions import barred_by_columns
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.cells.slipped_ids import Customers, slipped_labels, without_labels
from evalcore.sources.cells.text import as_text, read_categories, read_ids, values_of
from evalcore.sources.cells.times import read_times
from evalcore.sources.exclusions import read_answers
from evalcore.sources.reader import read_table
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Floats, Keys

_FEW_CATEGORIES = 1000  # a column with more is not searched for similar ones
_MOST_VERSIONS = 5

T = TypeVar("T")
ColumnReader = Callable[[Table, str], tuple[T, Unreadable | None]]
Pending = dict[str, Future[tuple[T, Unreadable | None]]]  # columns that are being read, by name


@dataclass(frozen=True)
class _Columns:
    """A table's columns in their types, with the rows in the order of the source."""

    batch: Batch
    versions: Categories | None
    features_as_of: Instants | None  # without the blanks
    unreadable: dict[str, Unreadable]


def read_batch(config: Config, batch_date: date) -> Delivery:
    """The batch of that date, with all that was amiss in it.

    Raises `NotDelivered` if there is no batch yet, and `SourceError` if no table can be made of it.
    """
    source = config.batches
    table = read_table(config, source, section="batches", wanted=batch_columns(config), batch_date=batch_date)
    if source.query and not len(table):
        raise NotDelivered(
            f"batches.query has no rows for {batch_date}. Load that date's scores, or correct the query."
        )
    return as_delivery(table, config)


def batch_columns(config: Config) -> tuple[str, ...]:
    """Every column to read from a batch's source."""
    contact = (*_exclusion_columns(config), *config.contact.columns)
    return (*_needed_columns(config), *config.compare.shadow_columns, *contact)


def _exclusion_columns(config: Config) -> tuple[str, ...]:
    return config.contact.exclude.columns if config.contact.exclude else ()


def _needed_columns(config: Config) -> tuple[str, ...]:
    """The columns without which a batch is broken."""
    source = config.batches
    optional = filter(None, (source.listed, source.model_version, source.features_as_of))
    terms = config.economics.columns.values()
    return tuple(dict.fromkeys((source.customer_id, source.score, *config.features.names, *optional, *terms)))


def as_delivery(table: Table, config: Config) -> Delivery:
    """The batch in a table of `batch_columns`, with all that is amiss in it. The table's cells are freed."""
    source = config.batches
    absent = tuple(name for name in _needed_columns(config) if name not in table.columns)
    columns = _read_columns(table, config)
    answers = {name: read_answers(table, name) for name in _exclusion_columns(config) if name in table.columns}
    details = {name: _as_written(table, name) for name in config.contact.columns if name in table.columns}
    table.columns.clear()  # frees the raw cells before sorting makes a second copy of the rows
    pa.default_memory_pool().release_unused()

    batch = barred_by_columns(columns.batch, answers, config.contact.exclude)
    order = np.argsort(batch.keys)
    ordered = batch.take(order)
    blank = batch.keys == blank_key()
    repeated = _repeated(batch.keys, ordered.keys) & ~blank
    customers = Customers(
        keys=batch.keys,
        sorted_keys=ordered.keys,
        unidentified=blank | _sharing_an_id(batch.keys, repeated),
        unscored=~batch.valid_scores,
    )
    unreadable = dict(columns.unreadable)
    categorical = {}
    for name, column in batch.categorical.items():
        slipped = slipped_labels(column, customers)
        unreadable |= _slipped_cells(table, name, column, slipped=slipped)
        categorical[name] = without_labels(ordered.categorical[name], slipped)
    versions: tuple[str, ...] = ()
    if source.model_version and columns.versions is not None:
        slipped = slipped_labels(columns.versions, customers)
        unreadable |= _slipped_cells(table, source.model_version, columns.versions, slipped=slipped)
        versions = _versions(without_labels(columns.versions, slipped))
    ordered = replace(ordered, categorical=categorical)
    return Delivery(
        ordered,
        table.request.origin,
        absent=absent,
        present=tuple(filter(None, table.header)),
        unreadable=tuple(unreadable.values()),
        versions=versions,
        features_as_of=columns.features_as_of,
        delivered_at=table.modified,
        notes=(*table.notes, *_similar_categories(ordered)),
        first_blank_id=table.place(blank) if blank.any() else None,
        first_repeated_id=table.place(repeated) if repeated.any() else None,
        answers=answers,
        details={name: cells.take(order) for name, cells in details.items()},
    )


def _read_columns(table: Table, config: Config) -> _Columns:
    """Reads the columns on all cores. An absent id or score column reads as blank, and any other is left out."""
    source, features = config.batches, config.features
    with ThreadPoolExecutor(pa.cpu_count()) as pool:

        def start(reader: ColumnReader[T], *names: str | None) -> Pending[T]:
            return {name: pool.submit(reader, table, name) for name in names if name and name in table.columns}

        customers = start(_read_customers, source.customer_id)
        scores = start(read_numbers, source.score)
        numeric = start(partial(read_numbers, yes_no=True), *features.numeric)
        categorical = start(read_categories, *features.categorical)
        shadows = start(read_numbers, *config.compare.shadow_columns)
        terms = start(read_numbers, *config.economics.columns.values())
        listed = start(read_flags, source.listed)
        versions = start(read_categories, source.model_version)
        as_of = start(partial(read_times, zone=config.zone), source.features_as_of)

    unreadable: dict[str, Unreadable] = {}
    for pending in (customers, scores, numeric, categorical, shadows, terms, listed, as_of, versions):
        for name, future in pending.items():
            _, fault = future.result()
            if fault:
                unreadable[name] = fault
    ids, keys = _only(customers) or _nobody(len(table))
    batch = Batch(
        ids=ids,
        keys=keys,
        scores=_values(scores)[source.score] if scores else np.full(len(table), np.nan),
        numeric=_values(numeric),
        categorical=_values(categorical),
        shadows=_values(shadows),
        listed=_only(listed),
        terms=_terms(_values(terms), config.economics.columns, len(table)),
        score_is=source.score_is,
    )
    times = _only(as_of)
    if times is not None:
        times = times[~np.isnat(times)]
    return _Columns(batch=batch, versions=_only(versions), features_as_of=times, unreadable=unreadable)


def _as_written(table: Table, name: str) -> pa.Array:
    """A column's text, with "" for a null. A whole number in a float column has no exponent and no decimals."""
    cells = values_of(table, name)
    text = as_text(cells).cast(pa.large_string())
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy()
        whole = (np.abs(numbers) < 2.0**53) & (numbers == np.floor(numbers))
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.large_string())
        text = pc.if_else(pa.array(whole), digits, text)
    return text.fill_null("").combine_chunks()


def _terms(numbers: Mapping[str, Floats], columns: Mapping[str, str], rows: int) -> dict[str, Floats]:
    """Each row's cost, save rate and value, with NaN where the column is absent or the number is impossible."""
    terms = {}
    for term, column in columns.items():
        values = numbers.get(column, np.full(rows, np.nan))
        highest = 1 if term == "save_rate" else np.finfo(float).max
        terms[term] = np.where((values >= 0) & (values <= highest), values, np.nan)
    return terms


def _values(pending: Pending[T]) -> dict[str, T]:
    return {name: future.result()[0] for name, future in pending.items()}


def _only(pending: Pending[T]) -> T | None:
    """The values of the one column, or None if the table does not have it."""
    return next(iter(_values(pending).values()), None)


def _read_customers(table: Table, name: str) -> tuple[tuple[pa.Array, Keys], Unreadable | None]:
    ids, fault = read_ids(table, name)
    return (ids, customer_keys(ids)), fault


def _nobody(count: int) -> tuple[pa.Array, Keys]:
    return pa.repeat(pa.scalar("", pa.large_string()), count), np.repeat(blank_key(), count)


def _repeated(keys: Keys, sorted_keys: Keys) -> Bools:
    """The rows whose key an earlier row has. The sorted keys show cheaply whether there are any."""
    if (sorted_keys[1:] == sorted_keys[:-1]).any():
        return pd.Index(keys).duplicated()
    return np.zeros(len(keys), bool)


def _sharing_an_id(keys: Keys, repeated: Bools) -> Bools:
    """The `repeated` rows, and the earlier rows that they repeat."""
    if repeated.any():
        return pd.Index(keys).isin(keys[repeated])
    return repeated


def _slipped_cells(table: Table, name: str, column: Categories, *, slipped: Bools) -> dict[str, Unreadable]:
    """The cells that hold one of the `slipped` labels, under the column's name. Empty if there are none."""
    if not slipped.any():
        return {}
    rows = np.append(slipped, False)[column.codes]  # a blank's code, -1, picks the last
    fault = table.unreadable(name, rows, fact("unreadable.slipped_id"))
    return {name: fault} if fault else {}


def _versions(column: Categories) -> tuple[str, ...]:
    """The distinct versions. A stray value may be anything that a shifted row put there, so it counts as a blank."""
    counts = np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]
    stray = (counts * _MOST_VERSIONS < len(column.codes)) | (len(column.labels) > _MOST_VERSIONS)
    column = without_labels(column, stray)
    if (column.codes < 0).any():
        return ("", *column.labels)
    return column.labels


def _similar_categories(batch: Batch) -> Iterator[Fact]:
    """A note for each column with labels such as `Basic` and `basic`. They may be two plans, so they stay apart."""
    for name, column in batch.categorical.items():
        if len(column.labels) > _FEW_CATEGORIES:
            continue
        first_by_form: dict[str, str] = {}
        for label in column.labels:
            form = unicodedata.normalize("NFKC", label).casefold().rstrip(".。")
            first = first_by_form.setdefault(form, label)
            if first != label:
                yield fact("similar_categories", column=name, first=first[:40], second=label[:40])
                break
