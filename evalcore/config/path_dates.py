"""How a batch's date is written in its path: in digits, in the form of `batches.date_in_path`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

ISO = "%Y-%m-%d"
_DIGITS = {"%Y": 4, "%m": 2, "%d": 2}


def checked(form: str) -> str:
    """The form itself, if it has the year, the month and the day once each."""
    fields = re.fullmatch(r"(%.)[-_. ]?(%.)[-_. ]?(%.)", form)
    if fields is None or set(fields.groups()) != set(_DIGITS):
        raise ValueError('write %Y, %m and %d once each, as in "%Y%m%d" or "%d-%m-%Y"')
    return form


def wildcard(form: str) -> str:
    """A glob that fits any date in this form."""
    return re.sub("%.", lambda field: "[0-9]" * _DIGITS[field[0]], form)


def dates_in(text: str, form: str, *, apart: bool = False) -> Iterator[date]:
    """The real dates that `text` holds in this form. With `apart`, only those that no other digit touches."""
    pattern = wildcard(form).replace(".", r"\.")
    for spelt in re.findall(rf"(?<!\d)({pattern})(?!\d)" if apart else f"(?=({pattern}))", text):
        with suppress(ValueError):
            day = datetime.strptime(spelt, form).date()  # noqa: DTZ007
            if 1970 <= day.year < 2200:
                yield day
