"""How far the label feed reaches and whether it changed. A run with nothing to do stops here, so it loads no arrays."""

import hashlib
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timezone
from zoneinfo import ZoneInfo

from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError
from evalcore.rules.schedule import DAY
from evalcore.sources.cells.date_forms import declared_forms, literal_offset
from evalcore.sources.formats.files import decoded, opened
from evalcore.sources.formats.sql import run_query

_KEY = "labels.complete_through"


def read_complete_through(config: Config) -> date:
    """The last local day for which the feed declares that it holds every event."""
    labels, declared = config.labels, config.labels.complete_through
    if declared.date:
        return declared.date
    if declared.file:
        path = config.resolve(declared.file)
        with opened(path, f"{_KEY}.file") as file:
            return _day(decoded(file.read(), declared.encoding, path.name, _KEY), path.name, config)
    with run_query(config, declared.query or "", url_env=labels.url_env, key=f"{_KEY}.query") as result:
        columns = result.next_columns(2)
        if len(columns) > 1 or (columns and len(columns[0]) > 1):
            raise SourceError(f"{_KEY}.query returns several values. Make it return one: the last complete day.")
    if not columns or columns[0][0] is None:
        raise NotDelivered(f"{_KEY}.query returns no day yet. Load the label feed, or correct the query.")
    return _day(str(columns[0][0]), f"The result of {_KEY}.query", config)


def labels_fingerprint(config: Config) -> str | None:
    """A digest of the label file's bytes. A query has none: only running it tells whether its rows changed."""
    if config.labels.path is None:
        return None
    with opened(config.resolve(config.labels.path), "labels.path") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _day(text: str, origin: str, config: Config) -> date:
    """A day stands as it is. A time is moved to the config's zone, where it gives the last day that has ended."""
    text = unicodedata.normalize("NFKC", text).strip("\ufeff\"' \t\r\n")
    with suppress(ValueError, OverflowError):
        moment = _moment(text, config.labels.date_format)
        if moment.tzinfo is None:
            zone = config.labels.timezone or config.timezone
            # Midnight is how a local day is written where there is no type for days.
            if moment.time() == time() and (":" not in text or zone == config.timezone):
                return moment.date()
            moment = moment.replace(tzinfo=ZoneInfo(zone))
        local = moment.astimezone(config.zone)
        return local.date() if local.time() >= time(23, 59) else local.date() - DAY  # part of a day is not the day
    raise SourceError(
        f"{origin} {'is not one day' if text else 'is empty'}. It should hold only the last complete day, "
        "as in 2026-09-30 or in the form that labels.date_format declares."
    )


def _moment(text: str, date_format: str | None) -> datetime:
    for form in declared_forms(date_format and date_format.replace("%Z", "UTC")):  # strptime forgets %Z too
        with suppress(ValueError, re.error):
            moment, offset = datetime.strptime(text, form), literal_offset(form)  # noqa: DTZ007
            return moment if offset is None else moment.replace(tzinfo=timezone(offset))
    if parts := re.fullmatch(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?", text):
        return datetime.combine(date(*map(int, parts.groups())), time())
    return datetime.fromisoformat(text)
