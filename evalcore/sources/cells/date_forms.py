"""What a declared `date_format` means, for a column of times and for the feed's last complete day alike."""

import re
from datetime import timedelta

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
    shorter = (day, f"{day} %H:%M:%S", f"{day} %H:%M") if re.search("%[Yy]", day) else ()
    return tuple(dict.fromkeys((twelve_hour, form, *shorter)))


def literal_offset(form: str) -> timedelta | None:
    """The zone that a format spells out, as in `Z`, `UTC` or `+08:00`, which strptime matches and then forgets."""
    found = _LITERAL_ZONE.search(re.sub("%.", "%", form))
    if found is None or "%z" in form.lower():
        return None
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    return -offset if found["sign"] == "-" else offset
