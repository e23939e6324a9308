"""Proposes `[batches]` and `[schedule]` from a sample: one batch, a folder of them, or one table of them all."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pyarrow as pa

from evalcore.config.path_dates import ISO, dates_in
from evalcore.config.schema import Config
from evalcore.errors import SourceError
from evalcore.rules.batch import customer_keys
from evalcore.sources.cells.text import as_one_array, read_ids
from evalcore.sources.cells.times import read_times
from evalcore.sources.dated import distinct_days
from evalcore.sources.formats.places import DATE, dates_in_names, folder_of_names, plain_file
from evalcore.sources.proposals.columns import ProposedColumns, claim_id, propose_columns
from evalcore.sources.proposals.profiles import (
    Keys,
    Profile,
    delivery_keys,
    profile_of,
    read_sample,
    thinned,
    time_keys,
    under,
    words_of,
)
from evalcore.sources.table import Request, Table
from evalcore.stats.arrays import Ints
from evalcore.stats.order import distinct

# Searched for in a name's lower-case words, the likeliest first.
_BATCH_DATE = (
    r"^(scor(e|ed|ing)|batch|snapshot|run|predict(ed|ion)|inference)( (date|day|on|at|time|timestamp|ts|dt))?$",
    r"^(date|dt|ds|day|week|month|period|week start(ing)?|partition date)$",
)
_FORMS_IN_PATHS = (ISO, "%Y%m%d", "%Y_%m_%d", "%Y.%m.%d")  # with the year first, the order is not in doubt
_REPEATS = 0.05  # a larger share of repeated ids is no accident


@dataclass(frozen=True)
class ProposedBatches:
    """Where the batches lie, and what the newest holds."""

    path: str | None = None  # None for a query
    columns: ProposedColumns = field(default_factory=ProposedColumns)
    keys: Keys = field(default_factory=dict)  # how it is written, such as `date_format`
    date_column: str | None = None
    rival_date_columns: tuple[str, ...] = ()  # if several could be it
    dates: tuple[date, ...] = ()  # empty if they cannot be told
    ids_repeat: bool = False  # in what is taken for one batch
    in_parts: bool = False  # a batch is a folder or a glob of files
    ids: pa.ChunkedArray | None = None  # by which the label file's id column is found


@dataclass(frozen=True)
class _Dating:
    """A column by which a table may be divided into batches."""

    column: Profile
    keys: Keys
    days: tuple[date, ...]  # empty if its format is in doubt
    newest: Table
    divides: bool  # ids repeat in the table, and not within one of its dates


def propose_batches(config: Config, *, with_ids: bool = False) -> ProposedBatches:
    """What the source in `config.batches` seems to hold. Its ids are gathered only `with_ids`."""
    source = config.batches
    table = read_sample(config, Request(source, "batches", ("customer_id", "score")))
    keys = delivery_keys(config, table)
    datings = _datings(table, config)
    dividing = [dating for dating in datings if dating.divides]
    path = source.path
    oldest: list[Table] = []  # those who cancelled have left the newest batch, but were in this one
    dates: tuple[date, ...] = ()
    if source.path and not dividing:
        config = _dated_in_path(config, source.path, table)
        path = config.batches.path or source.path
        if config.batches.date_in_path != ISO:
            keys["date_in_path"] = config.batches.date_in_path
        if DATE in path:
            dates = tuple(dates_in_names(config, path, section="batches"))
            if dates and len(table.parts) > 1:
                table = _read_batch(config, config.batches.dated(path, dates[-1]), keys)
            if len(dates) > 1 and with_ids:
                with suppress(SourceError):  # `backfill` will say what is amiss with it
                    oldest.append(_read_batch(config, config.batches.dated(path, dates[0]), keys))
    candidates = dividing
    if not dividing and not dates:  # a table that so far holds one batch
        candidates = [dating for dating in datings if len(dating.days) == 1 and dating.column.named(_BATCH_DATE[0])]
    for pattern in _BATCH_DATE:
        candidates = [dating for dating in candidates if dating.column.named(pattern)] or candidates
    if len({dating.days for dating in candidates}) == 1:
        candidates = candidates[:1]  # they say the same

    chosen = candidates[0] if len(candidates) == 1 else None
    batch = candidates[0].newest if candidates else table
    date_column = chosen.column.name if chosen else None
    columns = propose_columns(batch, date_column=date_column)
    return ProposedBatches(
        path=path,
        columns=columns,
        keys=keys | (chosen.keys if chosen else {}),
        date_column=date_column,
        rival_date_columns=() if chosen else tuple(dating.column.name for dating in candidates),
        dates=chosen.days if chosen else dates,
        ids_repeat=bool(columns.customer_id and _repeats(batch, columns.customer_id)),
        in_parts=bool(
            path
            and plain_file(config, config.batches.dated(path, dates[-1] if dates else None)) is None
            and table.parts
        ),
        ids=_ids([table, *oldest], columns.customer_id) if with_ids and columns.customer_id else None,
    )


def _read_batch(config: Config, path: str, keys: Keys) -> Table:
    source = _with_keys(config, {"path": path, **keys}).batches
    return read_sample(config, Request(source, "batches", ("customer_id", "score")))


def _ids(tables: list[Table], column: str) -> pa.ChunkedArray:
    ids = [read_ids(table, column)[0] for table in tables if column in table.columns]
    return pa.chunked_array([chunk for part in ids for chunk in part.chunks])


def _datings(table: Table, config: Config) -> list[_Dating]:
    """The date columns that have a value in every row and few distinct days."""
    sample = thinned(table)
    datings = []
    for name in sample.columns:
        if _is_a_measure(sample, name):
            continue
        column = profile_of(sample, name)
        if column.filled < len(sample) or not (column.dated or any(map(column.named, _BATCH_DATE))):
            continue
        keys = time_keys(sample, column, config.zone)
        if keys is not None:
            times, _ = read_times(under(sample, keys), name, config.zone)
            if (times == times.astype("datetime64[D]")).all() and config.zone.utcoffset(times[0].item()):
                keys = keys | {"timezone": "UTC"}  # dates that were written as midnights in UTC
            days, codes = distinct_days(under(table, keys), name, config.zone)
            if np.isnat(days).any():
                continue
            distinct, day_codes = np.unique(days, return_inverse=True)
            groups, dates = day_codes[codes], tuple(distinct.tolist())
        elif column.dated:
            groups, dates = table.columns[name].combine_chunks().dictionary_encode().indices.to_numpy(), ()
        else:
            continue
        sizes = np.bincount(groups)
        if len(sizes) <= max(1, len(table) / 2):
            newest = table.only(groups == len(sizes) - 1)
            divides = len(sizes) > 1 and _divides(table, groups, largest=table.only(groups == sizes.argmax()))
            datings.append(_Dating(column=column, keys=keys or {}, days=dates, newest=newest, divides=divides))
    return datings


def _is_a_measure(sample: Table, name: str) -> bool:
    """Whether a column holds fractions and is not named like a date. It is then none, and is slow to profile."""
    cells = sample.columns[name]
    if not pa.types.is_floating(cells.type) or any(re.search(pattern, words_of(name)) for pattern in _BATCH_DATE):
        return False
    numbers = cells.to_numpy()
    return bool((numbers[np.isfinite(numbers)] % 1).any())


def _divides(table: Table, groups: Ints, *, largest: Table) -> bool:
    """Whether customers recur from one group of rows to another, and not within a group."""
    sample = thinned(largest)
    customer_id = claim_id({name: profile_of(sample, name) for name in sample.columns})
    if customer_id is None or not _repeats(table, customer_id):
        return False
    pairs = pa.table({"id": read_ids(table, customer_id)[0], "group": groups}).group_by(["id", "group"]).aggregate([])
    return len(pairs) >= (1 - _REPEATS) * len(table)


def _repeats(table: Table, customer_id: str) -> bool:
    keys = customer_keys(as_one_array(read_ids(table, customer_id)[0]))
    return len(keys) - len(distinct(keys)) > _REPEATS * len(table)


def _dated_in_path(config: Config, path: str, table: Table) -> Config:
    """The config with `{date}` in its path, in the first form of date that the path has. If it has none, as it is."""
    for form in _FORMS_IN_PATHS:
        dated = _with_keys(config, {"date_in_path": form})
        pattern = _with_placeholder(dated, path, table)
        if DATE in pattern:
            return _with_keys(dated, {"path": pattern})
    return config


def _with_keys(config: Config, keys: Keys) -> Config:
    return config.model_copy(update={"batches": config.batches.model_copy(update=keys)})


def _with_placeholder(config: Config, path: str, table: Table) -> str:
    """The path with `{date}` for the date in its last two names, or for the date by which its parts are named."""
    form = config.batches.date_in_path
    address, mark, options = path.partition("?") if "://" in path else (path, "", "")
    days = list(dates_in("/".join(address.rstrip("/").split("/")[-2:]), form, apart=True))
    if days:
        return address.replace(days[-1].strftime(form), DATE) + mark + options
    patterns = {_dated_start(str(name), form) for name in table.parts}
    if len(patterns) == 1 and DATE in min(patterns):
        dated = folder_of_names(config, address) + min(patterns) + mark + options
        if dates_in_names(config, dated, section="batches"):
            return dated
    return path


def _dated_start(name: str, form: str) -> str:
    """A part's name up to the first folder or file that has a date, with `{date}` for that."""
    segments = name.split("/")
    for index, segment in enumerate(segments):
        for day in dates_in(segment, form, apart=True):
            return "/".join([*segments[:index], segment.replace(day.strftime(form), DATE, 1)])
    return name
