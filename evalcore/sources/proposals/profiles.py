"""What a sample's columns look like, by name and by value."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from evalcore.config.schema import Config
from evalcore.errors import NeedsSetting, NotDelivered, SourceError
from evalcore.rules.batch import Categories
from evalcore.sources.cells.numbers import read_numbers
from evalcore.sources.cells.text import read_categories
from evalcore.sources.cells.times import read_times
from evalcore.sources.formats.parquet_file import is_plain
from evalcore.sources.formats.parts import joined
from evalcore.sources.formats.places import list_parts, plain_file
from evalcore.sources.reader import read_source
from evalcore.sources.table import Request, Table
from evalcore.stats.arrays import Floats

_SAMPLE_ROWS = 20_000
_LIKE_A_DATE = re.compile(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d\d|\d{4}-\d\d-\d\d[ T]")
_RUN_TOGETHER = re.compile(r"(?i)\d\d(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(\d\d)?\d\d(:\d\d:\d\d:\d\d)?")
_PADDED = re.compile(r"0\d+")  # a code, such as 007
_LEAST_DATE = 19_000_101  # no smaller number reads as a date
_SPELT_OUT = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y")

Keys = dict[str, str | bool]  # config keys of one source, with their values. "" is left to the user


@dataclass(frozen=True)
class Profile:
    """What a column's name and its sampled values look like."""

    name: str
    words: str  # of the name, in lower case and separated by spaces
    values: Categories
    numbers: Floats | None  # the readable ones, if nearly every filled cell is a number
    dated: bool

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return int((self.values.codes >= 0).sum())

    @property
    def unique(self) -> bool:
        """Whether nearly every row has a value of its own."""
        return len(self.values.labels) >= 0.95 * len(self.values.codes)

    @property
    def probability(self) -> bool:
        """Whether nearly all values are from 0 to 1. A column of only 0 and 1 is an outcome, and does not count."""
        if self.numbers is None:
            return False
        in_range = (self.numbers >= 0) & (self.numbers <= 1)
        return bool(np.mean(in_range) > 0.95 and (self.numbers % 1).any())

    @property
    def never_under_half(self) -> bool:
        """Whether it looks like a classifier's confidence in its predicted class. That takes at least 10 rows."""
        return self.numbers is not None and len(self.numbers) >= 10 and bool(self.numbers.min() >= 0.5)

    @property
    def counts_rows(self) -> bool:
        """Whether it holds whole numbers that rise in even steps, allowing for the rows that sampling skips."""
        if self.numbers is None or len(self.numbers) < 20 or (self.numbers % 1).any():
            return False
        steps = np.diff(self.numbers)
        return bool(steps.min() > 0 and np.ptp(steps) <= 1)

    def named(self, pattern: str) -> bool:
        """Whether `pattern` occurs in the words of its name."""
        return bool(re.search(pattern, self.words))


def read_sample(config: Config, request: Request) -> Table:
    """Every column of a source. Its request has `escape` set if the file cannot be read without.

    It waits for no `_SUCCESS`, since there is no config yet in which to say that the writer leaves none.
    """
    request = replace(request, source=request.source.model_copy(update={"success_file": False}), every_column=True)
    try:
        parts, request = read_source(config, request)
    except NeedsSetting as error:
        if error.key != f"{request.section}.escape":
            raise
        return read_sample(config, replace(request, source=request.source.model_copy(update={"escape": "backslash"})))
    filled = [part for part in parts if len(part)]
    if not filled:
        raise SourceError(f"{request.name} has a header but no rows. Give a sample that has some.")
    shared = [name for name in filled[0].columns if all(name in part.columns for part in filled)]
    return joined([replace(part, columns={name: part.columns[name] for name in shared}) for part in filled], request)


def delivery_keys(config: Config, sample: Table) -> Keys:
    """The keys that say how a sample's files are written: `escape`, and whether their writer leaves a `_SUCCESS`."""
    source = sample.request.source
    keys: Keys = {"escape": "backslash"} if source.escape == "backslash" else {}
    if source.path is None or plain_file(config, source.path):
        return keys
    try:
        parts = list_parts(config, source.path, section=sample.request.section).parts
    except NotDelivered:
        return keys | {"success_file": ""}
    if all(part.vouched for part in parts):
        keys["success_file"] = True
    return keys


def thinned(table: Table) -> Table:
    """Up to 20,000 evenly spaced rows, of the columns that hold text, numbers, dates or UUIDs."""
    rows = np.unique(np.linspace(0, len(table) - 1, _SAMPLE_ROWS).astype(np.intp))
    columns = {name: cells.take(rows) for name, cells in table.columns.items() if is_plain(cells.type)}
    return replace(table, columns=columns, places=table.places[rows])


def under(table: Table, keys: Keys) -> Table:
    """The table as it is read with these keys set."""
    return replace(table, request=replace(table.request, source=table.request.source.model_copy(update=keys)))


def time_keys(table: Table, column: Profile, zone: ZoneInfo) -> Keys | None:
    """The keys with which every cell of a column is a time. None if there are none, or several would do."""
    working = []
    for keys in _likely_time_keys(column):
        times, fault = read_times(under(table, keys), column.name, zone)
        if fault is None and not np.isnat(times).all():
            if not keys:
                return keys
            working.append(keys)
    return working[0] if len(working) == 1 else None


def _likely_time_keys(column: Profile) -> Iterator[Keys]:
    yield {}
    if column.numbers is not None and column.numbers.max() > 10**9:
        yield {"time_unit": "s"}
        yield {"time_unit": "ms"}
    last = max(column.values.labels, key=len, default="")
    year_last = re.fullmatch(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3})\1(\d\d)?\d\d( \d\d?:\d\d(:\d\d)?( [AP]M)?)?", last)
    if year_last:
        mark, month, century, _, seconds, half = year_last.groups()
        year = "%Y" if century else "%y"
        clock = f" %I:%M{':%S' if seconds else ''} %p" if half else ""
        orders = [("%d", "%m"), ("%m", "%d")] if month.isdigit() else [("%d", "%b")]
        for order in orders:
            yield {"date_format": mark.join([*order, year]) + clock}
        return
    run_together = _RUN_TOGETHER.fullmatch(last)  # as SAS and Stata write them: 29DEC2026
    if run_together:
        century, clock = run_together.groups()
        yield {"date_format": ("%d%b%Y" if century else "%d%b%y") + (":%H:%M:%S" if clock else "")}
        return
    for date_format in _SPELT_OUT:
        with suppress(ValueError):
            datetime.strptime(last, date_format)  # noqa: DTZ007
            yield {"date_format": date_format}
            return


def words_of(name: str) -> str:
    """A name's words, in lower case and separated by spaces. customerID is two words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def profile_of(table: Table, name: str) -> Profile:
    """The look of one column."""
    values, _ = read_categories(table, name)
    numbers, fault = read_numbers(table, name)
    numbers = numbers[np.isfinite(numbers)]
    unreadable = fault.count if fault else 0
    padded = any(map(_PADDED.fullmatch, values.labels))
    numeric = len(numbers) > 9 * unreadable and not padded
    small_numbers = numeric and not fault and numbers.max() < _LEAST_DATE
    return Profile(
        name=name,
        words=words_of(name),
        values=values,
        numbers=numbers if numeric else None,
        dated=not small_numbers and _is_dated(table, name, values),
    )


def _is_dated(table: Table, name: str, values: Categories) -> bool:
    """Whether most of the filled cells read as times, or most of the distinct values at least start like a date."""
    times, _ = read_times(table, name, ZoneInfo("UTC"))
    if np.count_nonzero(~np.isnat(times)) > np.count_nonzero(values.codes >= 0) / 2:
        return True
    like_dates = [label for label in values.labels if _LIKE_A_DATE.match(label) or _RUN_TOGETHER.fullmatch(label)]
    return len(like_dates) > len(values.labels) / 2
