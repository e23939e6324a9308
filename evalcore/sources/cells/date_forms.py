"""What a `date_format` and a zone's abbreviations mean, for a column of times and the feed's last day alike."""

import re
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

_LITERAL_ZONE = re.compile(
    r"(?!-00$)(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(:?(?P<minutes>[0-5]\d))?(?![^ )])"
    r"|(?<![a-z])(Z|UTC|GMT)(?![a-z]| ?[-+]\d)",
    re.IGNORECASE,
)


def declared_forms(form: str | None) -> tuple[str, ...]:
    """The strptime formats to try, in order.

    Beside %H strptime ignores %p, so the 12-hour reading comes first. A spreadsheet drops the seconds or the whole time
    of some cells, so a declared day may have either.
    """
    if form is None:
        return ()
    twelve_hour = form.replace("%H", "%I") if "%p" in form else form
    day = re.split(r"[^%\w]*T?%[HIX]", form)[0]
    forms = [twelve_hour, form]
    if re.search("%[Yy]", day):
        forms += [day, f"{day} %H:%M:%S", f"{day} %H:%M"]
    return tuple(dict.fromkeys(forms))


def literal_offset(form: str) -> timedelta | None:
    """The zone that a format spells out, as in `Z`, `UTC` or `+08:00`, which strptime matches but does not apply."""
    zone = _LITERAL_ZONE.search(re.sub("%.", "%", form))
    if zone is None or "%z" in form.lower():
        return None
    offset = timedelta(hours=int(zone["hours"] or 0), minutes=int(zone["minutes"] or 0))
    return -offset if zone["sign"] == "-" else offset


@cache
def abbreviations(zone: ZoneInfo) -> tuple[str, ...]:
    """The letters by which a zone's clocks have gone since 2000, such as PST and PDT. UTC and GMT hold anywhere."""
    names = {datetime(year, month, 1, tzinfo=zone).tzname() or "" for year in range(2000, 2038) for month in (1, 7)}
    return tuple(sorted(name for name in names - {"UTC", "GMT"} if name.isalpha()))


def offset_under(abbreviation: str, shown: datetime, zone: ZoneInfo) -> timedelta | None:
    """The zone's offset when its clocks showed this time under this abbreviation, or None if they never did."""
    for fold in (0, 1):
        moment = shown.replace(tzinfo=zone, fold=fold)
        if moment.tzname() == abbreviation:
            return moment.utcoffset()
    return None
