"""Cells as instants. Year-first forms are read as they come; any other needs `date_format`, and none is guessed."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcore.errors import UsageError
from evalcore.rules.batch import Instants, Unreadable
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.date_forms import abbreviations, declared_forms, literal_offset, offset_under
from evalcore.sources.cells.numbers import read_numbers
from evalcore.sources.cells.text import NO_VALUE, as_text, blanked, is_one_of, mask, trimmed, values_of
from evalcore.sources.table import UTC_SUFFIX, Request, Table, merged_faults
from evalcore.stats.arrays import Bools, Ints

_BLOCK_ROWS = 2**18
_QUARTER = 900 * 10**6  # microseconds. Clocks change only on a quarter hour
_QUARTERS_A_DAY = 96
_FARTHEST_DAY = 115_740  # from 1970. Times beyond it are placeholders
_NEVER = np.datetime64("NaT", "us")
# What databases and exports write for no time. Other spellings of all zeros are looked for among unreadable cells.
_NO_TIME = (*NO_VALUE, "infinity", "-infinity", "false", "0", "0000-00-00", "0000-00-00 00:00:00")
_ALL_ZEROS = r"^0[-0/.,:+ TZ]*( UTC)?$|^1900-01-00"
_PER_SECOND = {"s": 1, "ms": 1000}
_YEAR_1971, _YEAR_2999, _YEAR_9999, _YEAR_10001 = 31_536_000, 32_472_144_000, 253_370_764_800, 253_433_923_200
_YEAR_FIRST = (
    r"(?i)^(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?"
    r"(?:[T ]*?[T ]?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r" ?(?P<half>[AP]M)?)?"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?$"
)

Clock = tuple[Instants, Bools]  # what a clock showed, and whether that clock was UTC rather than local


@dataclass(frozen=True)
class TimeFaults:
    """What is amiss in one piece of a column of times.

    A spreadsheet that expects the other order of day and month converts each date with a day of 12 or less, wrongly,
    and leaves the rest as text. Only the whole column can show that.
    """

    unreadable: Unreadable | None = None
    swapped: Unreadable | None = None  # the dates that are wrong if that has happened
    left_as_text: bool = False  # some dates were not converted
    refutes_swap: bool = False  # some date is not as such a spreadsheet would leave it


def time_fault(pieces: Sequence[TimeFaults]) -> Unreadable | None:
    """The account of a column's unreadable cells, from those of all its pieces."""
    unreadable = merged_faults(piece.unreadable for piece in pieces)
    half_converted = any(piece.left_as_text for piece in pieces) and not any(piece.refutes_swap for piece in pieces)
    if unreadable is None and half_converted:
        return merged_faults(piece.swapped for piece in pieces)
    return unreadable


def read_times(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, Unreadable | None]:
    """UTC instants, with NaT for a blank or unreadable cell. A date is its 00:00.

    A time that names no zone is in UTC if the column's header says so, else in the source's `timezone`, else in `zone`.
    """
    instants, faults, swapped = _read(table, name, zone)
    fault = time_fault([faults])
    if fault and swapped is not None:
        instants[swapped] = _NEVER
    return instants, fault


def read_piece_of_times(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, TimeFaults]:
    """`read_times` for one piece of a column. The instants hold only if `time_fault` finds none in the whole."""
    instants, faults, _ = _read(table, name, zone)
    return instants, faults


def _read(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, TimeFaults, Bools | None]:
    """The instants, what is amiss, and the rows of `TimeFaults.swapped` if they were looked for."""
    source = table.request.source
    zone = zone_of(table, name, zone)
    cells = values_of(table, name)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _in_utc(_clock(cells), zone), TimeFaults(), None
    text = as_text(cells)
    if not source.date_format and not source.time_unit:
        for marked_as in (None, "UTC"):  # most columns are plain ISO times, and need none of the steps below
            with suppress(pa.ArrowInvalid):
                return _in_utc(_cast(text, marked_as), zone), TimeFaults(), None
    text = trimmed(text)
    text = blanked(text, is_one_of(text, _NO_TIME))
    unix = None
    if source.time_unit:
        text, unix, misfits = _unix_times(table, name, text)
        if misfits.any():
            cause = fact("unreadable.other_time_unit", section=table.request.section)
            return unix, TimeFaults(table.unreadable(name, misfits, cause)), None
    blocks = [text[start : start + _BLOCK_ROWS] for start in range(0, max(1, len(text)), _BLOCK_ROWS)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        clocks = list(pool.map(lambda block: _parse(block, table.request, zone), blocks))
    instants = _in_utc(_joined(clocks), zone)
    failed = np.isnat(instants) & mask(text.is_valid())
    if unix is not None:
        instants = np.where(np.isnat(unix), instants, unix)
    if failed.any():
        failed &= ~mask(pc.match_substring_regex(text, _ALL_ZEROS))
    if failed.any():
        cause = _cause(text[failed.argmax()].as_py(), table.request, zone)
        return instants, TimeFaults(table.unreadable(name, failed, cause)), None
    if re.match(r"%[dm]\W%[dm]", source.date_format or ""):
        shown, _ = _joined(clocks)
        return instants, *_swaps(table, name, text=text, shown=shown)
    return instants, TimeFaults(), None


def _unix_times(table: Table, name: str, text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Instants, Bools]:
    """The cells of `text` that are not numbers, the instants of those that are, and the numbers of no likely year.

    Numbers in the wrong unit fall in 1970 or thousands of years on, where they would pass for placeholders.
    """
    numbers, _ = read_numbers(table, name)
    numbers[mask(pc.match_substring(text, "E+"))] = np.nan  # a spreadsheet's 1.76858E+09 has lost the hour
    others = blanked(text, pa.chunked_array([~np.isnan(numbers)]))
    seconds = numbers / _PER_SECOND[table.request.source.time_unit or "s"]
    real = (seconds >= _YEAR_1971) & (seconds < _YEAR_2999)
    no_time = np.isnan(seconds) | (seconds <= 0) | ((seconds >= _YEAR_9999) & (seconds < _YEAR_10001))
    microseconds = np.rint(np.where(real, seconds, 0) * 10**6).astype(np.int64)
    return others, np.where(real, microseconds.view("datetime64[us]"), _NEVER), ~real & ~no_time


def _joined(clocks: list[Clock]) -> Clock:
    shown, zoned = zip(*clocks, strict=True)
    return np.concatenate(shown), np.concatenate(zoned)


def zone_of(table: Table, name: str, default: ZoneInfo) -> ZoneInfo:
    """The zone of those of a column's times that name none."""
    if UTC_SUFFIX.search(table.own_name(name)):
        return ZoneInfo("UTC")
    declared = table.request.source.timezone
    return ZoneInfo(declared) if declared else default


def _swaps(table: Table, name: str, *, text: pa.ChunkedArray, shown: Instants) -> tuple[TimeFaults, Bools]:
    """The signs that a spreadsheet has swapped day and month, and the rows in which it would have."""
    converted = mask(pc.match_substring_regex(text, r"^\d{4}-"))
    left = ~converted & ~np.isnat(shown)
    times = pd.DatetimeIndex(shown)
    either_way = np.asarray(times.day <= 12)
    rows = converted & np.asarray(times.day != times.month)
    faults = TimeFaults(
        swapped=table.unreadable(name, rows, fact("unreadable.swapped_date")),
        left_as_text=bool(left.any()),
        refutes_swap=bool(either_way[left].any() or not either_way[converted].all()),
    )
    return faults, rows


def _clock(cells: pa.ChunkedArray) -> Clock:
    if pa.types.is_date32(cells.type):  # DuckDB's 'infinity' would wrap round to a real date
        cells = blanked(cells, pc.greater(pc.abs(cells.cast(pa.int32())), 10**7))
    zone = getattr(cells.type, "tz", None)
    shown = np.array(cells.cast(pa.timestamp("us", zone), safe=False).to_numpy())
    return shown, np.full(len(cells), zone is not None)


def _cast(text: pa.ChunkedArray, zone: str | None) -> Clock:
    text[:100].cast(pa.timestamp("us", zone))  # a cast that fails on every cell is slow to say so
    return _clock(text.cast(pa.timestamp("us", zone)))


def _parse(text: pa.ChunkedArray, request: Request, zone: ZoneInfo) -> Clock:
    """A block of times. One of the zone's own abbreviations counts if the zone's clocks went by it at that time."""
    date_format = request.source.date_format
    if not date_format:
        with suppress(pa.ArrowInvalid):
            return _cast(text, None)
    marked = {}
    for abbreviation in abbreviations(zone):
        rows = mask(pc.match_substring(text, f" {abbreviation}"))
        if rows.any() and abbreviation not in (date_format or ""):
            marked[abbreviation] = rows
            text = pc.replace_substring(text, f" {abbreviation}", "")
    forms = declared_forms(date_format)
    if marked and date_format:
        forms += declared_forms(date_format.replace(" %Z", ""))
    shown, zoned = _in_any_form(text, forms, request.section)
    for abbreviation, rows in marked.items():
        local = rows & ~zoned & ~np.isnat(shown)
        shown[local] -= _offsets(shown[local], partial(offset_under, abbreviation, zone=zone))
        zoned |= rows
    return shown, zoned


def _in_any_form(text: pa.ChunkedArray, forms: tuple[str, ...], section: str) -> Clock:
    """Casts a block of ISO times at once. In any other block, each distinct text is tried in each form."""
    if not forms:
        with suppress(pa.ArrowInvalid):
            return _cast(text, None)
        with suppress(pa.ArrowInvalid):
            suffixed = pc.match_substring_regex(text, r"(Z|:[\d.]+[-+][\d:]+)$")
            local, _ = _cast(blanked(text, suffixed), None)
            utc, _ = _cast(blanked(text, pc.invert(suffixed)), "UTC")
            return np.where(mask(suffixed), utc, local), mask(suffixed)
    encoded = text.fill_null("").combine_chunks().dictionary_encode()
    distinct = encoded.dictionary
    shown, zoned = np.full(len(distinct), _NEVER), np.zeros(len(distinct), bool)
    for form in (*forms, None):
        left = np.isnat(shown)
        rest = distinct.filter(pa.array(left))
        if form:
            shown[left], zoned[left] = _as_declared(rest, form, section)
        else:
            shown[left], zoned[left] = _year_first(rest)
    rows = encoded.indices.to_numpy()
    return shown[rows], zoned[rows]


def _as_declared(text: pa.Array, form: str, section: str) -> Clock:
    """The cells that are in the strptime format `form`, with NaT for the others."""
    dated = blanked(text, is_one_of(text, ("now", "today")))  # pandas would give the present time for these
    with suppress(ValueError, re.error):
        if "%" in form:  # pandas would guess each cell's form if `form` were the word "mixed"
            parsed = pd.to_datetime(dated.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
            offset = literal_offset(form)
            shown = parsed.tz_localize(None).as_unit("us").to_numpy() - np.timedelta64(offset or timedelta(), "us")
            return shown, np.full(len(text), offset is not None or "%z" in form.lower())
    raise UsageError(f'{section}.date_format = {form!r} is not a strptime format. Write one such as "%d/%m/%Y".')


def _year_first(text: pa.Array) -> Clock:
    """The cells that are real year-first dates or times, with NaT for the others."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_rtrim_whitespace(pc.utf8_normalize(text, "NFKC"))
    text = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")
    parts = pc.extract_regex(text, _YEAR_FIRST)

    def part(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(digits: pa.Array) -> Ints:
        return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.int64()))

    year, month, day = (number(part(name)) for name in ("year", "month", "day"))
    hour, minute, second = (number(part(name)) for name in ("hour", "minute", "second"))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    twelve_hour = mask(pc.not_equal(part("half"), ""))
    afternoon = mask(is_one_of(part("half"), ["pm"]))
    valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour <= np.where(twelve_hour, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(twelve_hour, hour % 12 + 12 * afternoon, hour)
    sign = np.where(mask(pc.equal(part("sign"), "-")), -1, 1)
    offset_minutes = sign * (number(part("hours")) * 60 + number(part("minutes")))
    seconds = (hour * 60 + minute - offset_minutes) * 60 + second
    microseconds = seconds * 10**6 + number(pc.utf8_rpad(part("fraction"), 6, "0"))
    shown = np.where(valid, days + microseconds.astype("timedelta64[us]"), _NEVER)
    return shown, mask(pc.not_equal(part("zone"), ""))


def _in_utc(clock: Clock, zone: ZoneInfo) -> Instants:
    """Moves a clock's local times to UTC, in place, by the same zone rules as the cutoffs.

    When clocks go back, a repeated time is its first occurrence. When they go forward, a skipped 02:30 is 03:30.
    """
    shown, zoned = clock
    local = ~zoned & ~np.isnat(shown)
    rows = slice(None) if local.all() else local
    shown.view(np.int64)[rows] -= _offsets(shown[rows], zone.utcoffset).view(np.int64)
    return shown


def _offsets(shown: Instants, offset_at: Callable[[datetime], timedelta | None]) -> NDArray[np.timedelta64]:
    """The offset of each of a clock's times, or NaT where it has none.

    It is looked up for each day that occurs, and for each quarter hour only on a day on which it changes.
    """

    def at_quarters(quarters: Ints) -> NDArray[np.timedelta64]:
        return np.fromiter(map(partial(_offset, offset_at), quarters.tolist()), np.int64).view("timedelta64[us]")

    if not len(shown):
        return np.empty(0, "timedelta64[us]")
    days = np.clip(shown.view(np.int64) // (_QUARTER * _QUARTERS_A_DAY), -_FARTHEST_DAY, _FARTHEST_DAY)
    first_day = days.min()
    days -= first_day
    occurs = np.zeros(days.max() + 1, bool)
    occurs[days] = True
    midnights = (first_day + np.flatnonzero(occurs)) * _QUARTERS_A_DAY
    at_start, at_end = np.zeros((2, len(occurs)), "timedelta64[us]")
    at_start[occurs], at_end[occurs] = at_quarters(midnights), at_quarters(midnights + _QUARTERS_A_DAY - 1)
    offsets = at_start.take(days)
    changes = at_start.view(np.int64) != at_end.view(np.int64)
    if changes.any():
        rows = np.flatnonzero(changes.take(days))
        quarters = (first_day + days[rows]) * _QUARTERS_A_DAY + shown[rows].view(np.int64) // _QUARTER % _QUARTERS_A_DAY
        distinct, which = np.unique(quarters, return_inverse=True)
        offsets[rows] = at_quarters(distinct)[which]
    return offsets


@lru_cache(2**14)  # each piece of a log asks for much the same days
def _offset(offset_at: Callable[[datetime], timedelta | None], quarter: int) -> int:
    """The offset in a quarter hour, counted from 1970, as NumPy holds a `timedelta64[us]`."""
    offset = offset_at(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=_QUARTER * quarter))
    return int(np.array(offset, "timedelta64[us]").view(np.int64))


def _cause(first: str, request: Request, zone: ZoneInfo) -> Fact:
    """The likely reason why `first`, the first unreadable cell, is no time."""
    section, date_format = request.section, request.source.date_format
    letters = re.search(r":\d\d(?: ?[AP]M)? (?!UTC|GMT|[AP]M)([A-Z]{2,5})$", first)
    if letters and (re.match(r"\d{4}\D", first) or "%Z" in (date_format or "")):
        return fact("unreadable.other_zone", section=section, letters=letters[1], zone=zone.key)
    if re.fullmatch(r"\d[.,]\d+E\+\d+", first):
        return fact("unreadable.rounded_time")
    if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}", first):
        return fact("unreadable.unix_time", section=section, unit="ms" if len(first.partition(".")[0]) > 10 else "s")
    if date_format:
        return fact("unreadable.other_date_form", section=section, date_format=date_format)
    year_last = re.match(r"\d\d?([-/.])\d\d?\1(\d\d)(\d\d)?\b", first)
    if year_last:
        mark = year_last[1]
        year = "%Y" if year_last[3] else "%y"
        day_first, month_first = mark.join(["%d", "%m", year]), mark.join(["%m", "%d", year])
        return fact("unreadable.ambiguous_date", section=section, day_first=day_first, month_first=month_first)
    if re.fullmatch(r"[\d.,]+", first):
        return fact("unreadable.number_as_date")
    return fact("unreadable.not_a_date", section=section)
