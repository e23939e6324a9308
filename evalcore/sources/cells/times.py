"""Cells as instants. Year-first forms are read as they come; any other needs `date_format`, and none is guessed."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.errors import UsageError
from evalcore.rules.batch import Instants, Unreadable
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.date_forms import declared_forms, literal_offset
from evalcore.sources.cells.text import NO_VALUE, blanked, is_one_of, mask, text_of, trimmed, values_of
from evalcore.sources.table import UTC_SUFFIX, Request, Table
from evalcore.stats.arrays import Bools, Ints

_BLOCK_ROWS = 100_000
_NEVER = np.datetime64("NaT", "us")
_NO_TIME = (*NO_VALUE, "infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00")  # as databases write none
_YEAR_FIRST = (
    r"(?i)^(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?"
    r"(?:[T ]*?[T ]?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r" ?(?P<half>[AP]M)?)?"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?$"
)

Clock = tuple[Instants, Bools]  # what a clock showed, and whether that clock was UTC rather than local


def read_times(table: Table, name: str, zone: ZoneInfo) -> tuple[Instants, Unreadable | None]:
    """UTC instants, with NaT for a blank or unreadable cell. A date is its 00:00.

    A time that names no zone is in UTC if the column's header says so, else in the source's `timezone`, else in `zone`.
    """
    zone = _zone_of(table, name, zone)
    cells = values_of(table, name)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _in_utc(_clock(cells), zone), None
    text = trimmed(text_of(table, name, cells))
    text = blanked(text, is_one_of(text, _NO_TIME))
    blocks = [text[start : start + _BLOCK_ROWS] for start in range(0, max(1, len(text)), _BLOCK_ROWS)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        shown, zoned = zip(*pool.map(lambda block: _parse(block, table.request), blocks), strict=True)
    instants = _in_utc((np.concatenate(shown), np.concatenate(zoned)), zone)
    failed = np.isnat(instants) & mask(text.is_valid())
    if failed.any():
        return instants, table.unreadable(name, failed, _cause(text[failed.argmax()].as_py(), table.request))
    if re.match(r"%[dm]\W%[dm]", table.request.source.date_format or ""):
        swapped = _swapped(text, np.concatenate(shown))
        instants[swapped] = _NEVER
        return instants, table.unreadable(name, swapped, fact("unreadable.swapped_date"))
    return instants, None


def _zone_of(table: Table, name: str, default: ZoneInfo) -> ZoneInfo:
    if UTC_SUFFIX.search(table.own_name(name)):
        return ZoneInfo("UTC")
    declared = table.request.source.timezone
    return ZoneInfo(declared) if declared else default


def _swapped(text: pa.ChunkedArray, shown: Instants) -> Bools:
    """A spreadsheet that expects the other order converts the dates that it can, wrongly, and leaves the rest."""
    converted = mask(pc.match_substring_regex(text, r"^\d{4}-"))
    left, times = ~converted & ~np.isnat(shown), pd.DatetimeIndex(shown)
    either_way = np.asarray(times.day <= 12)
    halved = left.any() and not either_way[left].any() and either_way[converted].all()
    return converted & np.asarray(times.day != times.month) & bool(halved)


def _clock(cells: pa.ChunkedArray) -> Clock:
    zone = getattr(cells.type, "tz", None)
    return np.array(cells.cast(pa.timestamp("us", zone), safe=False).to_numpy()), np.full(len(cells), zone is not None)


def _cast(text: pa.ChunkedArray, zone: str | None) -> Clock:
    text[:100].cast(pa.timestamp("us", zone))  # a cast that fails on every cell is slow to say so
    return _clock(text.cast(pa.timestamp("us", zone)))


def _parse(text: pa.ChunkedArray, request: Request) -> Clock:
    if not request.source.date_format:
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
    for form in (*declared_forms(request.source.date_format), None):
        left = np.isnat(shown)
        rest = distinct.filter(pa.array(left))
        shown[left], zoned[left] = _as_declared(rest, form, request.section) if form else _year_first(rest)
    rows = encoded.indices.to_numpy()
    return shown[rows], zoned[rows]


def _as_declared(text: pa.Array, form: str, section: str) -> Clock:
    dated = blanked(text, is_one_of(text, ("now", "today")))  # pandas would read the clock
    with suppress(ValueError, re.error):
        if "%" in form:  # pandas takes the word "mixed" as leave to guess
            parsed = pd.to_datetime(dated.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
            offset = literal_offset(form)
            shown = parsed.tz_localize(None).as_unit("us").to_numpy() - np.timedelta64(offset or timedelta(), "us")
            return shown, np.full(len(text), offset is not None or "%z" in form.lower())
    raise UsageError(f'{section}.date_format = {form!r} is not a strptime format. Write one such as "%d/%m/%Y".')


def _year_first(text: pa.Array) -> Clock:
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
    text = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")
    found = pc.extract_regex(text, _YEAR_FIRST)

    def part(name: str) -> pa.Array:
        return pc.struct_field(found, name).fill_null("")

    def number(digits: pa.Array) -> Ints:
        return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.int64()))

    year, month, day, hour, minute, second, hours, minutes = (
        number(part(name)) for name in ("year", "month", "day", "hour", "minute", "second", "hours", "minutes")
    )
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    twelve, afternoon = mask(pc.not_equal(part("half"), "")), mask(is_one_of(part("half"), ["pm"]))
    valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour <= np.where(twelve, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(twelve, hour % 12 + 12 * afternoon, hour)
    offset = np.where(mask(pc.equal(part("sign"), "-")), -1, 1) * (hours * 60 + minutes)
    elapsed = ((hour * 60 + minute - offset) * 60 + second) * 10**6 + number(pc.utf8_rpad(part("fraction"), 6, "0"))
    return np.where(valid, days + elapsed.astype("timedelta64[us]"), _NEVER), mask(pc.not_equal(part("zone"), ""))


def _in_utc(clock: Clock, zone: ZoneInfo) -> Instants:
    """By the zone rules that place the cutoffs: a repeated hour is its first, and a skipped one runs on."""
    shown, zoned = clock
    local = ~zoned & ~np.isnat(shown)
    seconds = np.clip(shown[local].view(np.int64) // 10**6, -(10**10), 10**10)
    codes, quarters = pd.factorize(seconds // 900)  # clocks change only on a quarter hour
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    offsets = [zone.utcoffset(epoch + timedelta(seconds=900 * quarter)) for quarter in quarters.tolist()]
    shown[local] -= pa.array(offsets, pa.duration("us")).to_numpy()[codes]
    return shown


def _cause(first: str, request: Request) -> Fact:
    """The likely reason why `first`, the first unreadable cell, is no time."""
    section, date_format = request.section, request.source.date_format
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
