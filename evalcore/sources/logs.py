"""Reads a log of events a piece at a time, and keeps 13 bytes of each row. Any doubt about a cell stops the run."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.sources import Suspended
from evalcore.errors import SourceError
from evalcore.rules.batch import Instants, Unreadable
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.unreadable import for_error
from evalcore.sources.ahead import map_ahead, read_ahead
from evalcore.sources.cells.id_codes import Codes, IdCodes, fingerprints
from evalcore.sources.cells.text import as_text, clean_ids, mask, read_categories, spelling, values_of
from evalcore.sources.cells.times import TimeFaults, read_piece_of_times, time_fault
from evalcore.sources.formats.parts import MOST_NOTES
from evalcore.sources.growing import Growing
from evalcore.sources.table import Table, merged_faults, merged_notes, numbered
from evalcore.stats.arrays import Bools, Ints, Keys

# Times outside this range, such as 1900-01-01, 1970-01-01 and 9999-12-31, are placeholders for no time.
_EARLIEST = np.datetime64("1971", "us").astype(np.int64)
_LATEST = np.datetime64("2999", "us").astype(np.int64)
_NO_TIMES = np.empty(0, "datetime64[us]")
_THREADS = 2  # that type pieces. More would wait for the one that reads them
_MANY_ROWS = 10  # with no time among this many rows, the column is at fault


@dataclass(frozen=True, kw_only=True)
class LogColumns:
    """The columns of a log, by their names in the config."""

    customer_id: str
    time_key: str  # the config key that names `time`
    time: str
    suspended: Suspended | None = None
    started_at: str | None = None

    @property
    def by_key(self) -> dict[str, str]:
        """Each column that must be there, by its config key."""
        needed = {"customer_id": self.customer_id, self.time_key: self.time}
        if self.suspended:
            needed["suspended.column"] = self.suspended.column
        if self.started_at:
            needed["started_at"] = self.started_at
        return needed


@dataclass
class Log:
    """A log's rows, typed. NaT is a blank time or a placeholder."""

    ids: pa.Array  # by code, with "" for a blank. Ids that are written in two ways have two codes
    codes: Codes
    at: Instants
    starts: Instants | None  # if rows are subscriptions, which end `at`
    suspended: Bools
    named: Bools  # the row has an id
    notes: tuple[Fact, ...]


def read_log(pieces: Iterable[Table], columns: LogColumns, zone: ZoneInfo) -> Log:
    """The rows of a log's consecutive pieces. Raises `SourceError` if a column is absent or a cell unreadable."""
    id_codes, accounts = IdCodes(), []
    all_codes, all_suspended = Growing(np.empty(0, np.int32)), Growing(np.empty(0, bool))
    all_at, all_starts = Growing(_NO_TIMES), Growing(_NO_TIMES)
    typing = partial(_typed, columns=columns, zone=zone)
    for piece in map_ahead(typing, read_ahead(pieces), threads=_THREADS):
        all_codes.extend(id_codes.codes_of(piece.ids, piece.fingerprints))
        all_at.extend(piece.at)
        all_starts.extend(piece.starts)
        all_suspended.extend(piece.suspended)
        accounts.append(piece.account)
    codes, at = all_codes.values, all_at.values
    starts = all_starts.values if columns.started_at else None

    ids, mangled = clean_ids(id_codes.texts())
    del id_codes
    pa.default_memory_pool().release_unused()
    _refuse_unreadable(accounts, columns.customer_id, mangled=_rows_with(mangled, codes))
    no_id = _rows_with(mask(pc.equal(ids, "")), codes)
    no_time = np.isnat(at) & ~no_id
    if starts is None and np.count_nonzero(no_time) >= _MANY_ROWS and np.isnat(at).all():
        request = accounts[0].table.request
        raise SourceError(
            f"Column {columns.time!r} of {request.name} is empty in all {len(at):,} rows. Have the export fill "
            f"it in, or name the column that has the times in [{request.section}]."
        )
    if starts is not None:
        no_time &= np.isnat(starts)  # a subscription with a start and no end is running
    notes = (
        *_notes_of_reading(accounts),
        *_blank_notes(accounts, columns.customer_id, no_id),
        *_blank_notes(accounts, columns.time, no_time),
    )
    suspended = all_suspended.values if columns.suspended else np.zeros(len(at), bool)
    return Log(ids, codes, at, starts, suspended, named=~no_id, notes=notes)


@dataclass(frozen=True, kw_only=True)
class _Account:
    """What is remembered of a piece: where its rows stood, and what was amiss in it."""

    table: Table  # without its rows
    rows: int
    shifts: Ints  # each row's place less its index; only one, if that is the same for all
    bad_ids: Unreadable | None
    bad_times: TimeFaults
    bad_starts: TimeFaults
    bad_marks: Unreadable | None


@dataclass(frozen=True, kw_only=True)
class _Piece:
    """A piece's typed cells."""

    ids: pa.Array  # as they are written
    fingerprints: Keys
    at: Instants
    starts: Instants  # empty unless rows are subscriptions
    suspended: Bools  # empty unless the config tells of suspensions
    account: _Account


def _typed(table: Table, columns: LogColumns, zone: ZoneInfo) -> _Piece:
    _refuse_absent(table, columns.by_key)
    cells, bad_ids = values_of(table, columns.customer_id), None
    if pa.types.is_floating(cells.type):  # only its type tells whether a number has lost digits
        ids, mangled = clean_ids(cells)
        bad_ids = table.unreadable(columns.customer_id, mangled, fact("unreadable.mangled_id"))
        ids = pc.if_else(mangled, "", ids)  # so that none is counted twice
    else:
        ids = as_text(cells).fill_null("")
        ids = ids.chunk(0) if ids.num_chunks == 1 else ids.combine_chunks()  # which would copy even one
    at, bad_times = _real_times(table, columns.time, zone)
    starts, bad_starts = _NO_TIMES, TimeFaults()
    if columns.started_at:
        starts, bad_starts = _real_times(table, columns.started_at, zone)
    suspended, bad_marks = np.empty(0, bool), None
    if columns.suspended:
        suspended, bad_marks = _suspensions(table, columns.suspended)
    shifts = table.places - numbered(0, len(table))
    account = _Account(
        table=replace(table, columns={}, places=numbered(0, 0)),
        rows=len(table),
        shifts=shifts[:1].copy() if (shifts == shifts[:1]).all() else shifts,
        bad_ids=bad_ids,
        bad_times=bad_times,
        bad_starts=bad_starts,
        bad_marks=bad_marks,
    )
    return _Piece(ids=ids, fingerprints=fingerprints(ids), at=at, starts=starts, suspended=suspended, account=account)


def _real_times(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, TimeFaults]:
    """A column's times, with NaT in place of each placeholder."""
    at, faults = read_piece_of_times(table, name, zone)
    microseconds = at.view(np.int64)
    at[(microseconds < _EARLIEST) | (microseconds >= _LATEST)] = np.datetime64("NaT", "us")
    return at, faults


def _suspensions(table: Table, rule: Suspended) -> tuple[Bools, Unreadable | None]:
    column, fault = read_categories(table, rule.column)
    marks = {spelling(value).casefold() for value in rule.values}
    marked_codes = [code for code, label in enumerate(column.labels) if label.casefold() in marks]
    return np.isin(column.codes, marked_codes), fault


def _rows_with(marked: Bools, codes: Codes) -> Bools:
    """Which rows have one of the `marked` codes."""
    return np.isin(codes, np.flatnonzero(marked).astype(codes.dtype))


def _pieces_with(accounts: list[_Account], rows: Bools) -> Iterator[tuple[Table, Bools]]:
    """Each piece that has any of these rows of the log, as a table without columns, and which of its own they are."""
    start = 0
    for account in accounts:
        own_rows = rows[start : start + account.rows]
        start += account.rows
        if own_rows.any():
            yield replace(account.table, places=numbered(0, account.rows) + account.shifts, notes=()), own_rows


def _notes_of_reading(accounts: list[_Account]) -> list[Fact]:
    """What the reader passed over, in all the files together."""
    return list(merged_notes(note for account in accounts for note in account.table.notes)[:MOST_NOTES])


def _blank_notes(accounts: list[_Account], column: str, blank: Bools) -> tuple[Fact, ...]:
    kind = fact("rows.blank_in", column=column)
    return merged_notes(
        note for table, rows in _pieces_with(accounts, blank) for note in table.noting(rows, kind).notes
    )


def _refuse_unreadable(accounts: list[_Account], id_column: str, *, mangled: Bools) -> None:
    cause = fact("unreadable.mangled_id")
    bad_ids = [table.unreadable(id_column, rows, cause) for table, rows in _pieces_with(accounts, mangled)]
    faults = (
        merged_faults([*bad_ids, *(account.bad_ids for account in accounts)]),
        time_fault([account.bad_times for account in accounts]),
        time_fault([account.bad_starts for account in accounts]),
        merged_faults(account.bad_marks for account in accounts),
    )
    if any(faults):
        raise SourceError("\n".join(_worded(fault) for fault in faults if fault))


def _worded(fault: Unreadable) -> str:
    cells = "cell" if fault.count == 1 else "cells"
    return f"Column {fault.column!r} has {fault.count:,} unreadable {cells}. {for_error(fault.explanation)}"


def _refuse_absent(table: Table, needed: dict[str, str]) -> None:
    """Raises if any of the `needed` columns, given by config key, is not in the table."""
    request = table.request
    mistakes = []
    header = [name for name in table.header if name]
    for key, name in needed.items():
        if name not in table.columns:
            choices = ", ".join(map(repr, difflib.get_close_matches(name, header, n=12, cutoff=0)))
            remedy = f"Set {request.section}.{key} to one of its own: {choices}."
            mistakes.append(f"There is no column {name!r} in {request.name}. {remedy}")
    if mistakes:
        raise SourceError("\n".join(mistakes))
