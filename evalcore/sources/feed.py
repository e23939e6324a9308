"""How far the label feed reaches, and whether it changed.

A run with nothing to do reads only this, so this module imports neither NumPy, pandas nor pyarrow.
"""

import os
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timezone
from zoneinfo import ZoneInfo

from evalcore.config.schema import Config
from evalcore.config.sources import Labels
from evalcore.digest import digest
from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.schedule import DAY
from evalcore.sources.cells.date_forms import abbreviations, declared_forms, literal_offset, offset_under
from evalcore.sources.formats.files import decoded, opened
from evalcore.sources.formats.places import explained, list_parts, plain_file
from evalcore.sources.formats.sql import run_query
from evalcore.sources.owner import naming_owner

_KEY = "labels.complete_through"
_END_OF_DAY = time(23, 59)


def read_complete_through(config: Config) -> date:
    """The last local day for which the feed declares that it holds every event."""
    if not config.labels.complete_through.declared:
        raise NotDelivered(
            f"{_KEY} is not set, so no label can mature, and contact will pause for want of them. Under [labels], "
            'add complete_through = { lag_days = 2 }, or { file = "..." } with the last day that the log covers.'
        )
    with naming_owner(config.labels):
        return _declared_day(config)


def _declared_day(config: Config) -> date:
    labels, declared = config.labels, config.labels.complete_through
    if declared.date:
        return declared.date
    if declared.file:
        path = config.resolve(declared.file)
        with opened(path, f"{_KEY}.file") as file:
            text = decoded(file.read(), declared.encoding, name=path.name, section=_KEY)
        return _day(text, labels, origin=path.name, zone=config.zone)
    with run_query(config, declared.query or "", url_env=labels.url_env, key=f"{_KEY}.query") as result:
        columns = result.first_columns(2)
        if len(columns) > 1 or (columns and len(columns[0]) > 1):
            raise SourceError(f"{_KEY}.query returns several values. Make it return one: the last complete day.")
    if not columns or columns[0][0] is None:
        raise NotDelivered(f"{_KEY}.query returns no day yet. Load the label feed, or correct the query.")
    return _day(str(columns[0][0]), labels, origin=f"The result of {_KEY}.query", zone=config.zone)


def labels_fingerprint(config: Config) -> str | None:
    """A digest of the label file's size and times, or of its parts' names, sizes and times.

    A query has none: only running it tells whether its rows changed.
    """
    labels = config.labels
    if labels.path is None:
        return None
    with naming_owner(labels):
        path = plain_file(config, labels.path)
        if path:
            with opened(path, "labels.path") as file:
                return _stamp(file.fileno())
        listing = list_parts(config, labels.path, section="labels", success_file=labels.success_file)
        local = listing.filesystem.type_name == "local"
        with explained(listing.name):
            stamps = [_stamp(part.path) for part in listing.parts] if local else []
    return digest([(part.path, part.size, str(part.modified)) for part in listing.parts], stamps)[:32]


def _stamp(file: int | str) -> str:
    """Of a local file. Writing to one moves its change time, which no copying tool can put back."""
    status = os.stat(file)  # noqa: PTH116
    return digest(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _day(text: str, labels: Labels, *, origin: str, zone: ZoneInfo) -> date:
    """The day that `text` names. A time gives the last day that had ended by then in `zone`, the programme's."""
    text = unicodedata.normalize("NFKC", text).strip("\ufeff\"' \t\r\n")
    with suppress(ValueError, OverflowError):
        moment = _zoned_moment(text, labels, ZoneInfo(labels.timezone or zone.key))
        if moment.tzinfo is None:
            feed_zone = labels.timezone or zone.key
            # A system with no type for days writes a local day as its midnight.
            if moment.time() == time() and (":" not in text or feed_zone == zone.key):
                return moment.date()
            moment = moment.replace(tzinfo=ZoneInfo(feed_zone))
        local = moment.astimezone(zone)
        if local.time() >= _END_OF_DAY:
            return local.date()
        return local.date() - DAY
    mistake = "is not one day" if text else "is empty"
    raise SourceError(
        f"{origin} {mistake}. It should hold only the last complete day, "
        "as in 2026-09-30 or in the form that labels.date_format declares."
    )


def _zoned_moment(text: str, labels: Labels, zone: ZoneInfo) -> datetime:
    """`_moment`, which may also be in the labels' `time_unit`, or end in one of the zone's own abbreviations."""
    if labels.time_unit and re.fullmatch(r"\d{9,13}(\.\d+)?", text):
        moment = datetime.fromtimestamp(float(text) / (1000 if labels.time_unit == "ms" else 1), UTC)
        if not 1971 <= moment.year < 2999:
            raise ValueError("it is in another unit")
        return moment
    bare, _, letters = text.rpartition(" ")
    if letters not in abbreviations(zone) or letters in (labels.date_format or ""):
        return _moment(text, labels.date_format)
    shown = _moment(bare, labels.date_format and labels.date_format.replace(" %Z", ""))
    offset = offset_under(letters, shown, zone)
    if offset is None:
        raise ValueError("the zone's clocks did not go by that abbreviation then")
    return shown.replace(tzinfo=timezone(offset))


def _moment(text: str, date_format: str | None) -> datetime:
    """`text` in the declared format, or else year first. Raises `ValueError` if it is neither."""
    if date_format:
        date_format = date_format.replace("%Z", "UTC")  # strptime matches %Z, but leaves the time without a zone
    for form in declared_forms(date_format):
        with suppress(ValueError, re.error):
            moment, offset = datetime.strptime(text, form), literal_offset(form)  # noqa: DTZ007
            return moment if offset is None else moment.replace(tzinfo=timezone(offset))
    parts = re.fullmatch(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?", text)
    if parts:
        return datetime.combine(date(*map(int, parts.groups())), time())
    return datetime.fromisoformat(text)
