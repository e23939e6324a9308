"""Reads the label feed and the contact log. A misread event is a wrong label, so any doubt here stops the run."""

import difflib

import numpy as np
import pyarrow.compute as pc

from evalcore.config import Config, Source, Suspended
from evalcore.errors import SourceError, UsageError
from evalcore.rules.batch import Events, Unreadable, customer_keys, unpadded
from evalcore.sources.cells import mask, read_categories, read_ids, spelling
from evalcore.sources.reader import read_table
from evalcore.sources.table import Table
from evalcore.sources.times import read_times
from evalcore.stats.arrays import Bools

_REAL_TIMES = np.datetime64("1971", "us"), np.datetime64("2999", "us")  # 1900-01-01, 1970-01-01 and 9999 mean none


def read_labels(config: Config) -> Events:
    """Cancellations, or purchases and visits where churn is their absence."""
    labels = config.labels
    return _read_events(config, labels, "labels", ("occurred_at", labels.occurred_at), labels.suspended)


def read_contacts(config: Config) -> Events:
    """The contacts that the sender says it made."""
    if config.contact_log is None:
        raise UsageError("The config has no contact log. Add a [contact_log] table with `path` or `query`.")
    return _read_events(config, config.contact_log, "contact_log", ("contacted_at", config.contact_log.contacted_at))


def _read_events(
    config: Config, source: Source, section: str, time: tuple[str, str], suspended: Suspended | None = None
) -> Events:
    """`time` is the time column's config key and its name."""
    needed = dict([("customer_id", source.customer_id), time])
    if suspended:
        needed["suspended.column"] = suspended.column
    table = read_table(config, source, section, list(needed.values()))
    _refuse_absent(table, needed)
    ids, bad_ids = read_ids(table, source.customer_id)
    at, bad_times = read_times(table, time[1], config.zone)
    marked, bad_marks = _suspensions(table, suspended) if suspended else (np.zeros(len(table), bool), None)
    if faults := [fault for fault in (bad_ids, bad_times, bad_marks) if fault]:
        raise SourceError("\n".join(map(_worded, faults)))
    no_id = mask(pc.equal(ids, ""))
    timed = (at >= _REAL_TIMES[0]) & (at < _REAL_TIMES[1])
    no_time = ~timed & ~no_id
    table = table.noting(no_id, f"with no {source.customer_id}").noting(no_time, f"with no {time[1]}")
    rows = np.flatnonzero(~(no_id | no_time))
    rows = rows[np.argsort(at[rows].view(np.int64), kind="stable")]
    encoded = ids.dictionary_encode()  # a log names each customer many times, and hashing is the slow step
    keys, index, bare = customer_keys(encoded.dictionary), encoded.indices.to_numpy(), unpadded(encoded.dictionary)
    bare_keys = None if bare is None else customer_keys(bare)[index[rows]]
    undated, unnamed = np.sort(keys[index[no_time]]), np.sort(at[no_id & timed])
    return Events(keys[index[rows]], at[rows], marked[rows], table.notes, bare_keys, undated, unnamed)


def _refuse_absent(table: Table, needed: dict[str, str]) -> None:
    request, mistakes = table.request, []
    header = [name for name in table.header if name]
    for key, name in needed.items():
        if name not in table.columns:
            choices = ", ".join(map(repr, difflib.get_close_matches(name, header, n=12, cutoff=0)))
            remedy = f"Set {request.section}.{key} to one of its own: {choices}."
            mistakes.append(f"There is no column {name!r} in {request.origin}. {remedy}")
    if mistakes:
        raise SourceError("\n".join(mistakes))


def _suspensions(table: Table, rule: Suspended) -> tuple[Bools, Unreadable | None]:
    column, fault = read_categories(table, rule.column)
    marks = {spelling(value).casefold() for value in rule.values}
    return np.isin(column.codes, [code for code, label in enumerate(column.labels) if label.casefold() in marks]), fault


def _worded(fault: Unreadable) -> str:
    return f"Column {fault.column!r} has {fault.count:,} unreadable cell{'s' * (fault.count > 1)}. {fault.explanation}"
