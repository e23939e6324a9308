"""The batches of a run of past dates, as a backfill or a replay reads them."""

from dataclasses import dataclass
from datetime import date

from evalcore.config.schema import Config
from evalcore.config.sources import binds_date
from evalcore.errors import UsageError
from evalcore.rules.batch import Delivery
from evalcore.sources.batches import as_delivery, batch_columns, read_batch
from evalcore.sources.dated import DatedTable, outside
from evalcore.sources.formats.places import DATE, dates_in_names
from evalcore.sources.inputs import PastBatches
from evalcore.sources.owner import naming_owner
from evalcore.sources.reader import read_dated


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
        with naming_owner(self.config.batches):
            rows = self.table.rows_of(batch_date)
            if rows is None:
                raise self.table.absence(batch_date)
            return as_delivery(rows, self.config)
