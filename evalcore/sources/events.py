"""Reads the label feed and the contact log. A misread event is a wrong label, so any doubt here stops the run."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.config.sources import Source, Suspended
from evalcore.errors import SourceError, UsageError
from evalcore.rules.batch import Events, Instants, Unreadable, customer_keys
from evalcore.rules.labels.subscriptions import last_ends
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.unreadable import for_error
from evalcore.sources.cells.text import mask, read_categories, read_ids, spelling
from evalcore.sources.cells.times import read_times
from evalcore.sources.owner import naming_owner
from evalcore.sources.reader import read_table
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools

# Times outside this range, such as 1900-01-01, 1970-01-01 and 9999-12-31, are placeholders for no time.
_EARLIEST = np.datetime64("1971", "us")
_LATEST = np.datetime64("2999", "us")
_MANY_ROWS = 10  # with no time among this many rows, the column is at fault

TableReader = Callable[..., Table]  # takes the arguments of `read_table`


def read_labels(config: Config, read: TableReader = read_table) -> Events:
    """Cancellations, or purchases and visits where churn is their absence.

    Under `labels.ignore_case` the keys are those of the ids in lower case. `read` gives the raw table.
    """
    labels = config.labels
    rows = _read_rows(
        config,
        labels,
        section="labels",
        time_key="occurred_at",
        time_column=labels.occurred_at,
        suspended=labels.suspended,
        started_at=labels.started_at,
        read=read,
    )
    if labels.ignore_case:
        rows = replace(rows, ids=pc.utf8_lower(rows.ids))
    return _events(rows)


def read_contacts(config: Config) -> Events:
    """The contacts that the sender says it made. Its ids are those that the gate handed out, so their case counts."""
    log = config.contact_log
    if log is None:
        raise UsageError("The config has no contact log. Add a [contact_log] table with `path` or `query`.")
    rows = _read_rows(config, log, section="contact_log", time_key="contacted_at", time_column=log.contacted_at)
    return _events(rows)


@dataclass(frozen=True)
class _Rows:
    """A source's rows, typed. NaT is a blank time or a placeholder."""

    ids: pa.Array
    at: Instants
    starts: Instants | None  # if rows are subscriptions, which end `at`
    suspended: Bools
    notes: tuple[Fact, ...]


def _read_rows(
    config: Config,
    source: Source,
    *,
    section: str,
    time_key: str,
    time_column: str,
    suspended: Suspended | None = None,
    started_at: str | None = None,
    read: TableReader = read_table,
) -> _Rows:
    """Reads a log, and raises if a column is absent or a cell unreadable. `time_key` is `time_column`'s config key."""
    needed = {"customer_id": source.customer_id, time_key: time_column}
    if suspended:
        needed["suspended.column"] = suspended.column
    if started_at:
        needed["started_at"] = started_at
    with naming_owner(source):
        table = read(config, source, section=section, wanted=list(needed.values()))
        _refuse_absent(table, needed)
        return _typed(table, config, time_column=time_column, suspended=suspended, started_at=started_at)


def _typed(
    table: Table, config: Config, *, time_column: str, suspended: Suspended | None, started_at: str | None
) -> _Rows:
    source = table.request.source
    ids, bad_ids = read_ids(table, source.customer_id)
    at, bad_times = _real_times(table, time_column, config.zone)
    starts, bad_starts = None, None
    if started_at:
        starts, bad_starts = _real_times(table, started_at, config.zone)
    marked, bad_marks = np.zeros(len(table), bool), None
    if suspended:
        marked, bad_marks = _suspensions(table, suspended)
    faults = [fault for fault in (bad_ids, bad_times, bad_starts, bad_marks) if fault]
    if faults:
        raise SourceError("\n".join(map(_worded, faults)))
    no_id = mask(pc.equal(ids, ""))
    no_time = np.isnat(at) & ~no_id
    if starts is None and no_time.sum() >= _MANY_ROWS and np.isnat(at).all():
        raise SourceError(
            f"Column {time_column!r} of {table.request.name} is empty in all {len(table):,} rows. Have the export fill "
            f"it in, or name the column that has the times in [{table.request.section}]."
        )
    if starts is not None:
        no_time &= np.isnat(starts)  # a subscription with a start and no end is running
    table = table.noting(no_id, fact("rows.blank_in", column=source.customer_id))
    table = table.noting(no_time, fact("rows.blank_in", column=time_column))
    return _Rows(ids=ids, at=at, starts=starts, suspended=marked, notes=table.notes)


def _real_times(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, Unreadable | None]:
    """A column's times, with NaT in place of each placeholder."""
    at, fault = read_times(table, name, zone)
    real = (at >= _EARLIEST) & (at < _LATEST)
    return np.where(real, at, np.datetime64("NaT", "us")), fault


def _events(rows: _Rows) -> Events:
    """The rows that have an id and a time, oldest first. Of subscriptions, only the ends that are churn."""
    ids = rows.ids.dictionary_encode()  # a log names each customer many times, and hashing is the slow step
    keys = customer_keys(ids.dictionary)[ids.indices.to_numpy()]
    named = mask(pc.not_equal(rows.ids, ""))
    timed = ~np.isnat(rows.at)
    happened = timed
    undated = keys[named & ~timed]
    if rows.starts is not None:
        subscriptions = named & ~(rows.suspended & timed)
        happened = timed.copy()
        happened[subscriptions] = last_ends(keys[subscriptions], rows.starts[subscriptions], rows.at[subscriptions])
        undated = undated[~np.isin(undated, keys[timed])]  # a customer who also has a dated row is not undated
    order = np.flatnonzero(named & happened)
    order = order[np.argsort(rows.at[order].view(np.int64), kind="stable")]
    return Events(
        keys=keys[order],
        at=rows.at[order],
        suspended=rows.suspended[order],
        notes=rows.notes,
        ids=ids.take(order),
        undated=np.sort(undated),
        unnamed=np.sort(rows.at[~named & timed]),
    )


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


def _suspensions(table: Table, rule: Suspended) -> tuple[Bools, Unreadable | None]:
    column, fault = read_categories(table, rule.column)
    marks = {spelling(value).casefold() for value in rule.values}
    marked_codes = [code for code, label in enumerate(column.labels) if label.casefold() in marks]
    return np.isin(column.codes, marked_codes), fault


def _worded(fault: Unreadable) -> str:
    cells = "cell" if fault.count == 1 else "cells"
    return f"Column {fault.column!r} has {fault.count:,} unreadable {cells}. {for_error(fault.explanation)}"
