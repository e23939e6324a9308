"""Reads who must not be contacted: the source that `[contact.exclude]` names, and a batch's yes/no columns."""

import difflib

import numpy as np
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.rules.batch import Answers, Instants, OptOuts
from evalcore.rules.records.facts import fact
from evalcore.rules.unreadable import for_error
from evalcore.sources.cells.numbers import read_flags
from evalcore.sources.cells.text import NO_VALUE, as_one_array, is_one_of, mask, read_ids, text_of, trimmed
from evalcore.sources.cells.times import read_times
from evalcore.sources.reader import read_table
from evalcore.sources.table import Table

_SECTION = "contact.exclude"


def read_opt_outs(config: Config) -> OptOuts:
    """The ids in the source. A misread id is somebody contacted against their will, so any doubt raises."""
    source = config.contact.exclude
    assert source is not None and source.has_source
    needed = {"customer_id": source.customer_id}
    if source.excluded_at:
        needed["excluded_at"] = source.excluded_at
    table = read_table(config, source, section=_SECTION, wanted=list(needed.values()))
    for key, name in needed.items():
        if name not in table.columns:
            raise SourceError(_no_column(table, key, name))
    ids, bad_ids = read_ids(table, source.customer_id)
    since: Instants = np.full(len(table), np.datetime64("NaT", "us"))
    bad_times = None
    if source.excluded_at:
        since, bad_times = read_times(table, source.excluded_at, config.zone)
    fault = bad_ids or bad_times
    if fault:
        raise SourceError(
            f"Column {fault.column!r} of {table.request.name} is unreadable in {fault.count:,} rows. "
            + for_error(fault.explanation)
        )
    named = mask(pc.not_equal(ids, ""))
    if len(table) and not named.any():
        raise SourceError(f"Column {source.customer_id!r} is blank in every row of {table.request.name}. Fill it in.")
    table = table.noting(~named, fact("rows.blank_in", column=source.customer_id))
    return OptOuts(as_one_array(ids.filter(named)), since[named], table.request.origin, table.notes)


def read_answers(table: Table, name: str) -> Answers:
    """A yes/no column in which a blank is neither."""
    yes, fault = read_flags(table, name)
    text = trimmed(text_of(table, name))
    blank = mask(text.is_null()) | mask(is_one_of(text, NO_VALUE))
    return Answers(yes=yes, blank=blank, unreadable=None if blank.all() else fault)


def _no_column(table: Table, key: str, name: str) -> str:
    """Only near names are quoted: in a file with no header, the first row is a customer's."""
    near = difflib.get_close_matches(name, [column for column in table.header if column], n=1)
    guess = f" Is it {near[0]!r}?" if near else ""
    return (
        f"There is no column {name!r} in {table.request.name}.{guess} "
        f"Give it a header row, or set {_SECTION}.{key} to the column's name."
    )
