"""How far the label feed reaches, and whether it changed.

A run with nothing to do reads only this, so this module imports neither NumPy, pandas nor pyarrow.
"""

import hashlib
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timezone
from zoneinfo import ZoneInfo

from evalcore.config.schema import Config
from evalcore.config.sources import Labels
from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.schedule import DAY
from evalcore.sources.cells.date_forms import declared_forms, literal_offset
from evalcore.sources.formats.files import decoded, opened
from evalcore.sources.formats.sql import run_query

_KEY = "labels.complete_through"
_END_OF_DAY = time(23, 59)


def read_complete_through(config: Config) -> date:
    """The last local day for which the feed declares that it holds every event."""
    labels, declared = config.labels, config.labels.complete_through
    if declared.date:
        return declared.date
    if declared.file:
        path = config.resolve(declared.file)
        with opened(path, f"{_KEY}.file") as file:
            text = decoded(file.read(), declared.encoding, name=path.name, section=_KEY)
        return _day(text, labels, origin=path.name, zone=config.zone)
    with run_query(config, declared.query or "", url_env=labels.url_env, key=f"{_KEY}.query") as result:
        columns = result.next_columns(2)
        if len(columns) > 1 or (columns and len(columns[0]) > 1):
            raise SourceError(f"{_KEY}.query returns several values. Make it return one: the last complete day.")
    if not columns or columns[0][0] is None:
        raise NotDelivered(f"{_KEY}.query returns no day yet. Load the label feed, or correct the query.")
    return _day(str(columns[0][0]), labels, origin=f"The result of {_KEY}.query", zone=config.zone)


def labels_fingerprint(config: Config) -> str | None:
    """A digest of the label file's bytes. A query has none: only running it tells whether its rows changed."""
    if config.labels.path is None:
        return None
    with opened(config.resolve(config.labels.path), "labels.path") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _day(text: str, labels: Labels, *, origin: str, zone: ZoneInfo) -> date:
    """The day that `text` names. A time gives the last day that had ended by then in `zone`, the programme's."""
    text = unicodedata.normalize("NFKC", text).strip("\ufeff\"' \t\r\n")
    with suppress(ValueError, OverflowError):
        moment = _moment(text, labels.date_format)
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
