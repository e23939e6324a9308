"""Reads one batch. What is amiss inside it is returned as data, so that every fault is reported at once."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered
from evalcore.rules.batch import Answers, Batch, Categories, Delivery, Instants, Unreadable, blank_key
from evalcore.rules.contact.exclusions import barred_by_columns
from evalcore.rules.on_demand import OnDemand
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.numbers import read_flags, read_numbers
from evalcore.sources.cells.slipped_ids import Customers, slipped_labels, without_labels
from evalcore.sources.cells.text import as_text, read_categories, read_ids, values_of
from evalcore.sources.cells.times import read_times
from evalcore.sources.exclusions import read_answers
from evalcore.sources.owner import naming_owner
from evalcore.sources.reader import read_table
from evalcore.sources.sorting import Runs, Sorter, sorted_runs
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Floats

_FEW_CATEGORIES = 1000  # a column with more is not searched for similar ones
_MOST_VERSIONS = 5

_WORKING_BYTES = 2**30  # for the columns that are being read at once, each of which is held twice

T = TypeVar("T")
ColumnReader = Callable[[Table, str], tuple[T, Unreadable | None]]
Pending = dict[str, Future[tuple[Callable[[], T], Unreadable | None]]]  # columns that are being read, by name


@dataclass(frozen=True)
class _Columns:
    """A table's columns in their types, with the rows in key order."""

    batch: Batch
    sorter: Sorter
    versions: Categories | None
    features_as_of: Instants | None  # without the blanks
    answers: dict[str, Answers]
    details: Mapping[str, pa.Array]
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
    with naming_owner(source):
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
    """The batch in a table of `batch_columns`, with all that is amiss in it."""
    source = config.batches
    columns = _read_columns(table, config)
    batch = barred_by_columns(columns.batch, columns.answers, config.contact.exclude)
    blank = batch.keys == blank_key()
    repeated, repeated_later = np.zeros((2, len(batch)), bool)
    repeated[1:] = repeated_later[:-1] = (batch.keys[1:] == batch.keys[:-1]) & ~blank[1:]
    customers = Customers(batch.keys, unidentified=blank | repeated | repeated_later, unscored=~batch.valid_scores)
    unreadable = dict(columns.unreadable)

    def without_ids(name: str, column: Categories) -> Categories | None:
        """The column without the customer ids that have slipped into it, or None if none has."""
        slipped = slipped_labels(column, customers)
        if not slipped.any():
            return None
        rows = columns.sorter.in_source_order(np.append(slipped, False)[column.codes])  # a blank's -1 picks the last
        fault = table.unreadable(name, rows, fact("unreadable.slipped_id"))
        if fault:
            unreadable[name] = fault
        return without_labels(column, slipped)

    def first_of(rows: Bools) -> Fact | None:
        return table.place(columns.sorter.in_source_order(rows)) if rows.any() else None

    for name in batch.categorical:
        cleaned = without_ids(name, batch.categorical[name])
        if cleaned:
            batch = replace(batch, categorical={**batch.categorical, name: cleaned})
    versions: tuple[str, ...] = ()
    if source.model_version and columns.versions:
        versions = _versions(without_ids(source.model_version, columns.versions) or columns.versions)
    return Delivery(
        batch,
        table.request.origin,
        absent=tuple(name for name in _needed_columns(config) if name not in table.columns),
        present=tuple(filter(None, table.header)),
        unreadable=tuple(unreadable.values()),
        versions=versions,
        features_as_of=columns.features_as_of,
        delivered_at=table.modified,
        notes=(*table.notes, *_similar_categories(batch)),
        first_blank_id=first_of(blank),
        first_repeated_id=first_of(repeated),
        answers=columns.answers,
        details=columns.details,
    )


def _read_columns(table: Table, config: Config) -> _Columns:
    """Reads the columns on all cores. An absent id or score column reads as blank, and any other is left out."""
    source, features = config.batches, config.features
    runs, bad_ids = _read_customers(table, source.customer_id)
    pa.default_memory_pool().release_unused()
    sorter = Sorter(runs)
    at_once = max(2, _WORKING_BYTES // (16 * len(table) + 1))
    with ThreadPoolExecutor(min(pa.cpu_count(), at_once)) as pool:

        def start(reader: ColumnReader[T], sort: Callable[[T], Callable[[], T]], *names: str | None) -> Pending[T]:
            def read(name: str) -> tuple[Callable[[], T], Unreadable | None]:
                values, fault = reader(table, name)
                return sort(values), fault

            return {name: pool.submit(read, name) for name in names if name and name in table.columns}

        ids, keys = pool.submit(sorter.merged_texts, runs.ids), pool.submit(sorter.merged_numbers, runs.keys)
        del runs  # their memory is free once they are merged
        scores = start(read_numbers, sorter.numbers, source.score)
        numeric = start(partial(read_numbers, yes_no=True), sorter.numbers, *features.numeric)
        categorical = start(read_categories, sorter.categories, *features.categorical)
        shadows = start(read_numbers, sorter.numbers, *config.compare.shadow_columns)
        terms = start(read_numbers, sorter.numbers, *config.economics.columns.values())
        listed = start(read_flags, sorter.numbers, source.listed)
        versions = start(read_categories, sorter.categories, source.model_version)
        as_of = start(partial(read_times, zone=config.zone), sorter.numbers, source.features_as_of)
        answers = start(_read_answers, sorter.answers, *_exclusion_columns(config))
        details = start(_as_written, sorter.texts, *config.contact.columns)
    pa.default_memory_pool().release_unused()

    unreadable = {bad_ids.column: bad_ids} if bad_ids else {}
    for pending in (scores, numeric, categorical, shadows, terms, listed, as_of, versions):
        for name, future in pending.items():
            _, fault = future.result()
            if fault:
                unreadable[name] = fault
    batch = Batch(
        ids=ids.result()(),
        keys=keys.result()(),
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
    return _Columns(batch, sorter, _only(versions), times, dict(_values(answers)), _values(details), unreadable)


def _as_written(table: Table, name: str) -> tuple[pa.ChunkedArray, None]:
    """A column's text, with "" for a null. A whole number in a float column has no exponent and no decimals."""
    cells = values_of(table, name)
    text = as_text(cells).cast(pa.large_string())
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy()
        whole = (np.abs(numbers) < 2.0**53) & (numbers == np.floor(numbers))
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.large_string())
        text = pc.if_else(pa.array(whole), digits, text)
    return text.fill_null(""), None


def _terms(numbers: Mapping[str, Floats], columns: Mapping[str, str], rows: int) -> dict[str, Floats]:
    """Each row's cost, save rate and value, with NaN where the column is absent or the number is impossible."""
    terms = {}
    for term, column in columns.items():
        values = numbers.get(column, np.full(rows, np.nan))
        highest = 1 if term == "save_rate" else np.finfo(float).max
        terms[term] = np.where((values >= 0) & (values <= highest), values, np.nan)
    return terms


def _values(pending: Pending[T]) -> Mapping[str, T]:
    return OnDemand({name: future.result()[0] for name, future in pending.items()})


def _only(pending: Pending[T]) -> T | None:
    """The values of the one column, or None if the table does not have it."""
    return next(iter(_values(pending).values()), None)


def _read_customers(table: Table, name: str) -> tuple[Runs, Unreadable | None]:
    if name not in table.columns:
        return sorted_runs(pa.chunked_array([pa.repeat("", len(table))])), None
    ids, fault = read_ids(table, name)
    return sorted_runs(ids), fault


def _read_answers(table: Table, name: str) -> tuple[Answers, None]:
    return read_answers(table, name), None


def _versions(column: Categories) -> tuple[str, ...]:
    """The distinct versions. A stray value may be anything that a shifted row put there, so it counts as a blank."""
    stray = (column.counts() * _MOST_VERSIONS < len(column.codes)) | (len(column.labels) > _MOST_VERSIONS)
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
