"""What every format is read into: the wanted columns under the config's names, and where each row stood."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Literal, Self, cast

import numpy as np
import pyarrow as pa

from evalcore.config.sources import Source
from evalcore.errors import SourceError
from evalcore.rules.batch import Unreadable
from evalcore.rules.on_demand import OnDemand
from evalcore.rules.records.facts import Fact, Value, fact
from evalcore.rules.unreadable import for_error
from evalcore.sources import limits
from evalcore.stats.arrays import Bools, Ints

UTC_SUFFIX = re.compile(r"[\s_(（\[-]+(UTC|GMT)[)）\]]?\s*$", re.IGNORECASE)  # `Canceled At (UTC)`, `ended_utc`
LARGE_BYTES = 2**26
PART_ROWS = 2**40  # in a table made of parts, a row's place is this times its part's number, plus its own

Columns = Mapping[str, pa.ChunkedArray]


@dataclass(frozen=True)
class Skipping:
    """Lets a reader pass over the partitions, row groups and rows that one column shows to be of no use."""

    column: str
    needed: Callable[["Table"], Bools]  # which rows are, given that column alone
    dates_met: set[date]  # filled in by `needed`, so that a message can tell of dates that were passed over


@dataclass(frozen=True)
class Request:
    """Which columns to read from which source."""

    source: Source
    section: str  # the config table that declares the source
    wanted: tuple[str, ...]
    file_name: str | None = None  # None for a query
    every_column: bool = False  # also read the others, under their own names
    skipping: Skipping | None = None
    in_pieces: bool = False  # a long file may come as several tables, one after the other
    by_column: bool = False  # a large Parquet source may leave each column unread until it is asked for

    def for_size(self, size: int) -> Self:
        """This request for a source of so many bytes. A small one is quicker to read all at once."""
        return replace(self, by_column=self.by_column and size >= LARGE_BYTES)

    @property
    def origin(self) -> Fact | str:
        """How a record names the source."""
        return self.file_name or fact("origin.query", section=self.section)

    @property
    def name(self) -> str:
        """How an error names the source."""
        return for_error(self.origin)


@dataclass(frozen=True)
class Table:
    """A source's raw cells, before they are read as ids, numbers or times."""

    request: Request
    header: tuple[str, ...]
    columns: Columns  # the wanted columns that the source has
    places: Ints  # each row's number in the source
    unit: Literal["row", "line"] = "row"
    notes: tuple[Fact, ...] = ()  # what was passed over
    modified: datetime | None = None
    parts: tuple[Fact | str, ...] = ()  # the name of each, if it is made of several

    def __len__(self) -> int:
        return len(self.places)

    def own_name(self, name: str) -> str:
        """A wanted column's name as the source writes it."""
        return self.header[locate(self.header, self.request)[name]]

    def place(self, rows: Bools) -> Fact:
        """Where the first of these rows stands."""
        part, number = divmod(int(self.places[rows.argmax()]), PART_ROWS)
        origin = self.parts[part] if self.parts else self.request.origin
        if self.unit == "line":
            return fact("place.line", number=number, origin=origin)
        return fact("place.row", number=number, origin=origin)

    def unreadable(self, column: str, rows: Bools, cause: Fact) -> Unreadable | None:
        """The account of a column's unreadable `rows`, or None if there are none."""
        if not rows.any():
            return None
        return Unreadable(column, int(rows.sum()), fact("unreadable", place=self.place(rows), cause=cause))

    def noting(self, rows: Bools, kind: Fact) -> Self:
        """This table with a note that `rows`, which are of this `kind`, were passed over."""
        if not rows.any():
            return self
        return replace(self, notes=(*self.notes, _passed_over(int(rows.sum()), kind, self.place(rows))))

    def without(self, rows: Bools) -> Self:
        """This table without these rows."""
        if not rows.any():
            return self
        return self.only(~rows)

    def only(self, rows: Bools) -> Self:
        """A table of just these rows. Rows that stand together are not copied."""
        first, count = int(rows.argmax()) if len(rows) else 0, int(np.count_nonzero(rows))
        if rows[first : first + count].all():
            kept = slice(first, first + count)
            columns = derived([self], self.columns, lambda name: self.columns[name][kept])
            return replace(self, columns=columns, places=self.places[kept])
        keep = pa.array(rows)
        columns = derived([self], self.columns, lambda name: self.columns[name].filter(keep))
        return replace(self, columns=columns, places=self.places[rows])


def derived(tables: Iterable[Table], names: Iterable[str], make: Callable[[str], pa.ChunkedArray]) -> Columns:
    """The columns that `make` makes from those of `tables`. If those are read on demand, so are these."""
    if any(isinstance(table.columns, OnDemand) for table in tables):
        return OnDemand({name: partial(make, name) for name in names})
    return {name: make(name) for name in names}


def _passed_over(count: int, kind: Value, place: Value) -> Fact:
    if count == 1:
        return fact("passed_over.row", kind=kind, place=place)
    return fact("passed_over.rows", count=count, kind=kind, place=place)


def merged_notes(notes: Iterable[Fact]) -> tuple[Fact, ...]:
    """The notes of consecutive tables as those of one: rows of one kind are counted together, at the first place."""
    merged: list[Fact] = []
    for note in _with_titles_merged(list(notes)):
        kinds = [earlier.values.get("kind") for earlier in merged]
        if note.code not in ("passed_over.row", "passed_over.rows") or note.values["kind"] not in kinds:
            merged.append(note)
            continue
        position = kinds.index(note.values["kind"])
        first = merged[position].values
        count = cast(int, first.get("count", 1)) + cast(int, note.values.get("count", 1))
        merged[position] = _passed_over(count, first["kind"], first["place"])
    return tuple(merged)


def _with_titles_merged(notes: list[Fact]) -> list[Fact]:
    titles = [note for note in notes if note.code in ("passed_over.title", "passed_over.titles")]
    if len(titles) < 2:
        return notes
    merged = fact("passed_over.titles_of_files", files=len(titles), origin=titles[0].values["origin"])
    return [merged, *(note for note in notes if note not in titles)]


def merged_faults(faults: Iterable[Unreadable | None]) -> Unreadable | None:
    """The accounts of one column in consecutive tables as one: the first, with the count of them all."""
    accounts = [fault for fault in faults if fault]
    if not accounts:
        return None
    return replace(accounts[0], count=sum(fault.count for fault in accounts))


def numbered(first: int, count: int) -> Ints:
    """The `count` row numbers from `first` on."""
    return np.arange(first, first + count)


def plain_name(name: str) -> str:
    """A column's name without case, spaces, hyphens and underscores, so that `Customer ID` is `customer_id`."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def locate(header: Sequence[str], request: Request) -> dict[str, int]:
    """The position of each wanted column that is there.

    An exact name wins over a loose one, and that over one with a suffix such as `(UTC)`.
    """
    limits.check(request.name, columns=len(header))
    names = [name.strip() for name in header]
    plain = [plain_name(name) for name in names]
    bare = [plain_name(UTC_SUFFIX.sub("", name)) for name in names]
    unclaimed = [index for index, name in enumerate(names) if name not in request.wanted]
    positions = {}
    wanted_names = tuple(filter(None, names)) if request.every_column else request.wanted
    for wanted in wanted_names:
        loose = plain_name(wanted)
        matches = (
            [index for index, name in enumerate(names) if name == wanted]
            or [index for index in unclaimed if plain[index] == loose]
            or [index for index in unclaimed if bare[index] == loose]
        )
        if len(matches) > 1:
            raise SourceError(
                f"Columns {matches[0] + 1} and {matches[1] + 1} of {request.name} are both named {wanted!r}. "
                "Rename or remove one."
            )
        if matches:
            positions[wanted] = matches[0]
    return positions
