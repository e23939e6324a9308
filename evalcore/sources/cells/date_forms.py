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
