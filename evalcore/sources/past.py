"""The batches of a run of past dates, as a backfill or a replay reads them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Self

import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.config.sources import binds_date
from evalcore.errors import SourceError, UsageError
from evalcore.rules.batch import Delivery
from evalcore.sources.batches import as_delivery, batch_columns, read_batch
from evalcore.sources.dated import DatedTable, outside
from evalcore.sources.formats.places import DATE, dates_in_names
from evalcore.sources.inputs import PastBatches
from evalcore.sources.owner import naming_owner
from evalcore.sources.reader import read_dated
from evalcore.sources.table import Table


def read_past(config: Config, span: tuple[date, date] | None) -> PastBatches:
    """The configured batches, at least those in `span`. A table that holds them all is read here, once."""
    source = config.batches
    has_placeholder = DATE in source.path if source.path else binds_date(source.query)
    if has_placeholder or not source.date_column:
        return SeparateBatches(config)
    skipping = outside(config, *span) if span and source.path else None  # skipping would run a query three times
    return BatchesOfTable(read_dated(config, batch_columns(config), skipping=skipping), config)


@dataclass(frozen=True)
class SeparateBatches:
    """Batches that each have a file, a folder or a run of the query to themselves."""

    config: Config

    def dates(self) -> list[date]:
        """The dates in the files' or folders' names."""
        source = self.config.batches
        if source.path is None or DATE not in source.path:
            raise UsageError(
                "[batches] gives one batch at a time, so the dates that it has cannot be listed. Give the first and "
                "last date, or have it give every batch and name their dates' column in batches.date_column."
            )
        with naming_owner(source):
            return dates_in_names(self.config, source.path, section="batches")

    def batch(self, batch_date: date) -> Delivery:
        """Reads the batch of that date."""
        return read_batch(self.config, batch_date)

    def reader(self, batch_date: date) -> Callable[[], Delivery]:
        """Reads it from the source, wherever it is called."""
        return partial(self.batch, batch_date)


@dataclass(frozen=True)
class BatchesOfTable:
    """The batches of a table that has been read."""

    table: DatedTable
    config: Config

    def dates(self) -> list[date]:
        """The dates that have rows."""
        return self.table.dates()

    def batch(self, batch_date: date) -> Delivery:
        """The rows of that date."""
        return self.reader(batch_date)()

    def reader(self, batch_date: date) -> Callable[[], Delivery]:
        """Holds that date's raw rows, so that nobody reads the whole table again."""
        try:
            rows = self.table.rows_of(batch_date)
        except SourceError as error:
            return partial(_fail, error, self.config)
        if rows is None:
            return partial(_fail, self.table.absence(batch_date), self.config)
        return _RowsOfDate(rows, self.config)


@dataclass(frozen=True)
class _RowsOfDate:
    rows: Table
    config: Config

    def __call__(self) -> Delivery:
        with naming_owner(self.config.batches):
            return as_delivery(self.rows, self.config)

    def __reduce__(self) -> tuple[type[Self], tuple[Table, Config]]:
        """Arrow would pickle a slice with the whole column that it is cut from."""
        columns = {name: _own_copy(cells) for name, cells in self.rows.columns.items()}
        rows = replace(self.rows, columns=columns, request=replace(self.rows.request, skipping=None))
        return type(self), (rows, self.config)


def _own_copy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in cells.chunks], cells.type)


def _fail(error: SourceError, config: Config) -> Delivery:
    with naming_owner(config.batches):
        raise error
