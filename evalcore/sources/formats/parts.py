"""Reads a source that is made of parts, and joins them into one table.

Each part is read as a file by itself would be. A scan of them all under one schema would read a column that some
part lacks as blank, and lose its rows unseen.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.on_demand import OnDemand
from evalcore.sources import limits
from evalcore.sources.ahead import map_ahead
from evalcore.sources.cells.text import text_of, values_of
from evalcore.sources.formats.any_file import PARQUET_MARK, holds_parquet, is_parquet, read_text_or_sheet, reopened
from evalcore.sources.formats.parquet_file import read_parquet
from evalcore.sources.formats.places import Listing, Part, explained
from evalcore.sources.table import PART_ROWS, UTC_SUFFIX, Request, Table, derived, locate, merged_notes, numbered

_KINDS = {".parquet": "Parquet", ".pq": "Parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_KINDS |= dict.fromkeys((".csv", ".tsv", ".psv", ".txt", ".gz", ""), "text")
_CALENDAR_KEYS = ("year", "month", "day")
MOST_NOTES = 10  # of all the parts together


def read_parts(listing: Listing, request: Request) -> Iterator[Table]:
    """The tables of the parts that are needed, in order. A folder named `KEY=VALUE` gives its parts a column."""
    _refuse_mixed_formats(listing, request)
    keyed = [(part, _partition_keys(part)) for part in listing.parts]
    needed = [(part, keys) for part, keys in keyed if _is_needed(part, keys, request)]
    in_parquet = bool(needed) and is_parquet(needed[0][0].name)
    request = request.for_size(sum(part.size for part, _ in needed) if in_parquet else 0)
    _refuse_too_much(listing, [part for part, _ in needed], request)

    def begin(pair: tuple[Part, dict[str, str | None]]) -> Iterator[Table]:
        """A part's tables, of which the first is read at once."""
        part, keys = pair
        tables = (_with_keys(table, keys) for table in _read_part(listing, part, request))
        return chain([next(tables)], tables)

    rows = 0
    for table in chain.from_iterable(map_ahead(begin, needed, threads=pa.io_thread_count())):
        rows += len(table)
        limits.check(request.name, rows=rows, cells=rows * len(table.columns), by_column=request.by_column)
        yield table


def in_turn(pieces: Iterable[Table], request: Request) -> Iterator[Table]:
    """What `joined` would join, one table at a time. Each goes by the name of the whole source."""
    first, first_empty = None, None
    for piece in pieces:
        is_part = piece.request.origin != request.origin
        if len(piece) or not is_part:  # an empty piece of a file may have notes
            first = piece if first is None else first
            _refuse_other_columns(first, piece)
            yield joined([piece], request)
        elif first_empty is None:
            first_empty = piece
    if first is None and first_empty is not None:
        yield joined([first_empty], request)


def joined(parts: list[Table], request: Request) -> Table:
    """The parts' rows as one table. Raises `SourceError` if only some of them have a column."""
    parts = [part for part in parts if len(part)] or parts[:1]
    first = parts[0]
    if len(parts) == 1:
        return replace(first, request=request, parts=(first.request.origin,))
    for part in parts[1:]:
        _refuse_other_columns(first, part)
    notes = merged_notes(note for part in parts for note in part.notes)
    return Table(
        request=request,
        header=first.header,
        columns=derived(parts, first.columns, partial(_one_column, parts)),
        places=np.concatenate([part.places + PART_ROWS * number for number, part in enumerate(parts)]),
        unit=first.unit,
        notes=notes[:MOST_NOTES],
        modified=max((part.modified for part in parts if part.modified), default=None),
        parts=tuple(part.request.origin for part in parts),
    )


def _refuse_mixed_formats(listing: Listing, request: Request) -> None:
    """A folder may also hold notes, or the same rows in two formats, and neither may be read as more rows."""
    examples: dict[str, str] = {}
    for part in listing.parts:
        suffix = PurePosixPath(part.name).suffix.lower()
        examples.setdefault(_KINDS.get(suffix, suffix), part.name)
    if len(examples) > 1:
        one, other = list(examples.values())[:2]
        raise SourceError(
            f"{request.name} has files of several kinds, such as {one} and {other}. "
            f"End {request.section}.path in a glob that picks the data, such as **/*.parquet."
        )


def _partition_keys(part: Part) -> dict[str, str | None]:
    """The keys and values that a part's folders name. The values stay text, so that 007 is not 7.

    A year, a month and a day also give the key `date`.
    """
    folder = part.path.rpartition("/")[0]
    names = dict.fromkeys(segment.partition("=")[0] for segment in folder.split("/") if "=" in segment[1:])
    if not names:
        return {}
    import pyarrow.dataset as ds  # a plain file does without it

    partitioning = ds.HivePartitioning(pa.schema([(name, pa.string()) for name in names]))
    keys = dict(ds.get_partition_keys(partitioning.parse(part.path)))
    in_lower_case = {name.lower(): value for name, value in keys.items()}
    if in_lower_case.keys() >= set(_CALENDAR_KEYS) and "date" not in in_lower_case:
        keys["date"] = "-".join((in_lower_case[name] or "").zfill(2) for name in _CALENDAR_KEYS)
    return keys


def _is_needed(part: Part, keys: dict[str, str | None], request: Request) -> bool:
    """False if the part's folders show that none of its rows is asked for."""
    if request.skipping is None or not keys:
        return True
    one_row = _with_keys(Table(replace(request, file_name=part.name), (), {}, numbered(1, 1)), keys)
    return request.skipping.column not in one_row.columns or bool(request.skipping.needed(one_row)[0])


def _refuse_too_much(listing: Listing, parts: list[Part], request: Request) -> None:
    """Holds the parts together to the limits, as far as that can be done without reading a cell."""
    if request.skipping and parts and is_parquet(parts[0].name):
        return  # most row groups may be passed over
    limits.check(request.name, size=sum(part.size for part in parts), by_column=request.by_column)
    if len(parts) > 1 and is_parquet(parts[0].name):
        import pyarrow.dataset as ds

        with suppress(pa.ArrowException, OSError):  # the part at fault is named when it is read
            paths = [part.path for part in parts]
            dataset = ds.dataset(paths, schema=pa.schema([]), format="parquet", filesystem=listing.filesystem)
            limits.check(request.name, rows=dataset.count_rows())


def _read_part(listing: Listing, part: Part, request: Request) -> Iterator[Table]:
    request = replace(request, file_name=part.name)
    unfinished = f"{part.name} is empty or cut short. Wait for its writer, or export it again."
    if not part.size:
        raise NotDelivered(unfinished)
    with explained(part.name), listing.filesystem.open_input_file(part.path) as file:
        if not holds_parquet(part.name, file):
            for table in read_text_or_sheet(io.BufferedReader(file), request):
                yield replace(table, modified=part.modified)
            return
        again = partial(reopened, listing.filesystem, part.path, name=part.name, was=(part.size, part.modified))
        try:
            for table in read_parquet(file, request, again):
                yield replace(table, modified=part.modified)
        except SourceError:
            # A writer ends the file with these bytes. Reading them also tells a denied read from damage.
            if file.read_at(4, max(0, file.size() - 4)) != PARQUET_MARK:
                raise NotDelivered(unfinished) from None
            raise


def _with_keys(table: Table, keys: dict[str, str | None]) -> Table:
    """The table with a column for each wanted key that it does not have itself."""
    header = (*table.header, *(key for key in keys if key not in table.header))
    positions = locate(header[len(table.header) :], table.request)

    def column(name: str) -> pa.ChunkedArray:
        if name in table.columns:
            return table.columns[name]
        value = pa.array([keys[header[len(table.header) + positions[name]]] or ""], pa.string())
        return pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), value)])

    return replace(table, header=header, columns=derived([table], [*table.columns, *positions], column))


def _refuse_other_columns(first: Table, other: Table) -> None:
    for having, lacking in ((first, other), (other, first)):
        for name in having.columns:
            in_utc = UTC_SUFFIX.search(having.own_name(name))
            if name not in lacking.columns or (in_utc and not UTC_SUFFIX.search(lacking.own_name(name))):
                raise SourceError(
                    f"{having.request.name} has the column {having.own_name(name)!r}, and {lacking.request.name} "
                    "does not. Export every part with the same columns."
                )


def _one_column(parts: list[Table], name: str) -> pa.ChunkedArray:
    """A column of all the parts. Where their types differ it is text, which every reader of cells takes."""
    if any(isinstance(part.columns, OnDemand) for part in parts):
        threads = pa.io_thread_count()
        read = map_ahead(lambda part: replace(part, columns={name: part.columns[name]}), parts, threads=threads)
        parts = list(read)
    columns = [part.columns[name] for part in parts]
    if len({column.type for column in columns}) > 1:
        columns = [values_of(part, name) for part in parts]
    if len({column.type for column in columns}) > 1:
        columns = [text_of(part, name).cast(pa.large_string()) for part in parts]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
