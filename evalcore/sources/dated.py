"""One table that holds every batch, divided by its `date_column`."""

import difflib
from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.unreadable import for_error
from evalcore.sources.cadence import schedule_advice
from evalcore.sources.cells.times import read_times, zone_of
from evalcore.sources.formats.parts import joined
from evalcore.sources.table import Request, Skipping, Table, numbered
from evalcore.stats.arrays import Bools

Days = NDArray[np.datetime64]  # NaT for a blank or unreadable cell
_ZONED_MIDNIGHT = r"^\s*(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)? ?(Z|UTC|GMT|[-+][\d:]+)\s*$"


class DatedTable:
    """The parts of a table, with the date of each row.

    Raises `SourceError` if a row has no date, since any batch could then be short of it.
    """

    def __init__(self, parts: list[Table], request: Request, config: Config) -> None:
        self._request, self._config = request, config
        self._column = config.batches.date_column or ""
        self._parts: list[tuple[Table, Days, NDArray[np.int32]]] = []
        for part in parts:
            if len(part):
                _require_column(part, self._column)
                days, codes = distinct_days(part, self._column, config.zone)
                _refuse_undated(part, self._column, np.isnat(days)[codes], config.zone)
                self._parts.append((part, days, codes))

    def dates(self) -> list[date]:
        """The dates that have rows, in order."""
        return sorted({day for _, days, _ in self._parts for day in days.tolist()})

    def rows_of(self, batch_date: date) -> Table | None:
        """The rows of that date, or None if there are none."""
        chosen = []
        for part, days, codes in self._parts:
            is_the_day = days == np.datetime64(batch_date)
            if is_the_day.all():
                chosen.append(part)
            elif is_the_day.any():
                chosen.append(part.only(is_the_day[codes]))
        return joined(chosen, self._request) if chosen else None

    def absence(self, batch_date: date) -> NotDelivered:
        """The error for a date with no rows. It says if the table's dates are not the schedule's."""
        schedule, skipping = self._config.schedule, self._request.skipping
        days = sorted({*self.dates(), *(skipping.dates_met if skipping else ())})
        message = f"{self._request.name} has no rows for {batch_date} in its column {self._column!r}."
        if days and schedule.batch_on(days[-1]) != days[-1]:
            newest = f"Its newest date is {days[-1]:%A} {days[-1]}, but batches are due {schedule.batch_days}."
            return NotDelivered(f"{message} {newest} {schedule_advice(days)}")
        if days:
            message += f" Its dates run from {days[0]} to {days[-1]}."
        return NotDelivered(f"{message} Load that batch.")


def outside(config: Config, first: date, last: date) -> Skipping:
    """Skips what has no row from `first` to `last`. A row with no date is kept, so that it is reported."""
    column = config.batches.date_column or ""
    dates_met: set[date] = set()

    def needed(table: Table) -> Bools:
        days, codes = distinct_days(table, column, config.zone)
        dates_met.update(days[~np.isnat(days)].tolist())
        return (np.isnat(days) | ((days >= np.datetime64(first)) & (days <= np.datetime64(last))))[codes]

    return Skipping(column, needed, dates_met)


def distinct_days(table: Table, name: str, zone: ZoneInfo) -> tuple[Days, NDArray[np.int32]]:
    """The day of each distinct value of a column, and for each row the index of its value.

    A date, or a midnight in the column's own zone, is that day. Any other time gives the day that it is in `zone`.
    """
    cells = table.columns[name]
    if not pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_encode()
    encoded = cells.unify_dictionaries().combine_chunks()
    values = pa.chunked_array([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)])
    codes = encoded.indices.cast(pa.int32()).fill_null(len(values) - 1).to_numpy()
    used = np.bincount(codes, minlength=len(values)) > 0  # a dictionary may hold values that no row has
    values, codes = values.filter(pa.array(used)), (np.cumsum(used, dtype=np.int32) - 1)[codes]
    distinct = replace(table, columns={name: _midnights_as_dates(values)}, places=numbered(1, len(values)))
    instants, _ = read_times(distinct, name, zone)
    instants[(instants < np.datetime64("1971")) | (instants >= np.datetime64("2999"))] = np.datetime64("NaT", "us")
    times = pd.DatetimeIndex(instants, tz="UTC")
    own_zone = getattr(values.type, "tz", None) or zone_of(table, name, zone)
    own = times.tz_convert(own_zone).tz_localize(None).to_numpy()
    local = times.tz_convert(zone).tz_localize(None).to_numpy()
    return np.where(own == own.astype("datetime64[D]"), own, local).astype("datetime64[D]"), codes


def _midnights_as_dates(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values, with each text such as `2026-09-06 00:00+09:00` cut down to its date."""
    if values.type not in (pa.string(), pa.large_string()):
        return values
    return pc.replace_substring_regex(values, _ZONED_MIDNIGHT, r"\1")


def _require_column(part: Table, name: str) -> None:
    if name not in part.columns:
        closest = difflib.get_close_matches(name, list(filter(None, part.header)), n=12, cutoff=0)
        raise SourceError(
            f"There is no column {name!r} in {part.request.name}. "
            f"Set batches.date_column to one of its own: {', '.join(map(repr, closest))}."
        )


def _refuse_undated(part: Table, name: str, undated: Bools, zone: ZoneInfo) -> None:
    if not undated.any():
        return
    _, fault = read_times(part, name, zone)
    if fault:
        raise SourceError(f"batches.date_column cannot read every cell of {name!r}. {for_error(fault.explanation)}")
    if undated.all() and not (part.request.skipping and part.request.skipping.dates_met):
        raise SourceError(
            f"Column {name!r} of {part.request.name} is empty in every row. "
            "Fill it in, or set batches.date_column to the column that has the batch dates."
        )
    raise SourceError(
        f"Column {name!r} has no date in {int(undated.sum()):,} of its rows, the first at "
        f"{for_error(part.place(undated))}. Fill them in or remove them: any batch could be short of them."
    )
