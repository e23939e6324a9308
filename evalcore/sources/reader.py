"""Reads a configured source, whichever kind it is, into a table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from evalcore.config.schema import Config
from evalcore.config.sources import Batches, Source
from evalcore.errors import NotDelivered
from evalcore.sources.dated import DatedTable, outside
from evalcore.sources.formats.any_file import read_file
from evalcore.sources.formats.parts import joined, read_parts
from evalcore.sources.formats.places import list_parts, plain_file, with_date
from evalcore.sources.formats.query_rows import read_query
from evalcore.sources.owner import naming_owner
from evalcore.sources.table import Request, Skipping, Table
from evalcore.sources.where import rows_where


def read_table(
    config: Config, source: Source, *, section: str, wanted: Sequence[str], batch_date: date | None = None
) -> Table:
    """Those of the `wanted` columns that the source has, in the rows that its `where` keeps.

    `section` is the config table that declares the source. `batch_date` fills `{date}` in a path and `:date` in a
    query, and picks the rows of a table that has a `date_column`.
    """
    with naming_owner(source):
        if batch_date and isinstance(source, Batches) and source.date_column:
            skipping = outside(config, batch_date, batch_date)
            dated = read_dated(config, wanted, skipping=skipping, batch_date=batch_date)
            table = dated.rows_of(batch_date)
            if table is None:
                raise dated.absence(batch_date)
            return table
        parts, request = read_source(config, Request(source, section, _with_where(wanted, source)), batch_date)
        return joined(rows_where(parts, request, wanted), request)


def read_dated(
    config: Config, wanted: Sequence[str], *, skipping: Skipping | None = None, batch_date: date | None = None
) -> DatedTable:
    """The `wanted` columns of a table of batches, ready to be divided by date."""
    source = config.batches
    wanted = (*wanted, source.date_column or "")
    request = Request(source, "batches", _with_where(wanted, source), skipping=skipping)
    with naming_owner(source):
        parts, request = read_source(config, request, batch_date)
        return DatedTable(rows_where(parts, request, wanted), request, config)


def read_source(config: Config, request: Request, batch_date: date | None = None) -> tuple[list[Table], Request]:
    """The source's raw parts, and the request with the name that they go by. A file or a query is one part."""
    source = request.source
    if source.path is None:
        return [read_query(config, request, batch_date)], request
    location = with_date(source.path, batch_date)
    path = plain_file(config, location)
    if path:
        request = replace(request, file_name=path.name)
        return [read_file(path, request)], request
    listing = list_parts(config, location, section=request.section, success_file=source.success_file)
    request = replace(request, file_name=listing.name)
    parts = read_parts(listing, request)
    if list_parts(config, location, section=request.section, success_file=source.success_file).parts != listing.parts:
        raise NotDelivered(f"{listing.name} changed while it was read. Run again once its writer has finished.")
    return parts, request


def _with_where(wanted: Sequence[str], source: Source) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*wanted, *source.where)))
