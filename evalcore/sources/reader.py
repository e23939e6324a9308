"""Reads a configured source, whichever kind it is, into a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from evalcore.config.schema import Config
from evalcore.config.sources import Batches, Source
from evalcore.errors import NotDelivered
from evalcore.sources.dated import DatedTable, outside
from evalcore.sources.formats.any_file import read_file
from evalcore.sources.formats.parts import in_turn, joined, read_parts
from evalcore.sources.formats.places import list_parts, plain_file
from evalcore.sources.formats.query_rows import read_query
from evalcore.sources.formats.whole_batch import require_whole
from evalcore.sources.owner import naming_owner
from evalcore.sources.table import Request, Skipping, Table
from evalcore.sources.where import rows_where


def read_table(
    config: Config, source: Source, *, section: str, wanted: Sequence[str], batch_date: date | None = None
) -> Table:
    """Those of the `wanted` columns that the source has, in the rows that its `where` keeps.

    `section` is the config table that declares the source. `batch_date` fills `{date}` in a path and `:date` in a
    query, and picks the rows of a table that has a `date_column`. A large batch's columns may be read only when they
    are asked for, which can then raise `SourceError`.
    """
    with naming_owner(source):
        if batch_date and isinstance(source, Batches) and source.date_column:
            skipping = outside(config, batch_date, batch_date)
            dated = read_dated(config, wanted, skipping=skipping, batch_date=batch_date)
            table = dated.rows_of(batch_date)
            if table is None:
                raise dated.absence(batch_date)
            return table
        request = Request(source, section, _with_where(wanted, source), by_column=batch_date is not None)
        parts, request = read_source(config, request, batch_date)
        return joined(list(rows_where(parts, request, wanted)), request)


def read_pieces(config: Config, source: Source, *, section: str, wanted: Sequence[str]) -> Iterator[Table]:
    """The rows of `read_table` as one or more tables, so that a long source is never held whole.

    A fault of the source may be raised after any of them, the last included.
    """
    pieces, request = _open_source(config, Request(source, section, _with_where(wanted, source), in_pieces=True))
    return in_turn(rows_where(pieces, request, wanted), request)


def read_dated(
    config: Config, wanted: Sequence[str], *, skipping: Skipping | None = None, batch_date: date | None = None
) -> DatedTable:
    """The `wanted` columns of a table of batches, ready to be divided by date."""
    source = config.batches
    wanted = (*wanted, source.date_column or "")
    request = Request(source, "batches", _with_where(wanted, source), skipping=skipping, by_column=bool(batch_date))
    with naming_owner(source):
        parts, request = read_source(config, request, batch_date)
        return DatedTable(list(rows_where(parts, request, wanted)), request, config)


def read_source(config: Config, request: Request, batch_date: date | None = None) -> tuple[list[Table], Request]:
    """The source's raw parts, and the request with the name that they go by. A file or a query is one part."""
    parts, request = _open_source(config, request, batch_date)
    return list(parts), request


def _open_source(config: Config, request: Request, batch_date: date | None = None) -> tuple[Iterator[Table], Request]:
    source = request.source
    if source.path is None:
        return iter([read_query(config, request, batch_date)]), request
    location = config.batches.dated(source.path, batch_date)
    path = plain_file(config, location)
    if path:
        request = replace(request, file_name=path.name)
        return read_file(path, request), request
    list_now = partial(list_parts, config, location, section=request.section, success_file=source.success_file)
    listing = list_now()
    if batch_date and isinstance(source, Batches):
        require_whole(config, listing, batch_date)
    request = replace(request, file_name=listing.name)

    def parts() -> Iterator[Table]:
        yield from read_parts(listing, request)
        if list_now().parts != listing.parts:
            raise NotDelivered(f"{listing.name} changed while it was read. Run again once its writer has finished.")

    return parts(), request


def _with_where(wanted: Sequence[str], source: Source) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*wanted, *source.where)))
