"""Finds the header among the first rows of a text file or a sheet.

Messages quote the header, so a row of customers' data must never be taken for it.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest

from evalcore.errors import SourceError
from evalcore.sources import limits
from evalcore.sources.cells.text import NO_VALUE
from evalcore.sources.table import UTC_SUFFIX, Request, plain_name

HEAD_ROWS = 100  # how far down a header is looked for
_VALUE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ TZe%]*")  # a number or a date
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_KINDS = {
    "whole": re.compile(r"[-+]?\d+"),
    "date": re.compile(rf"(\d+[-/.年]\d\d?[-/.月]\d|(\w+,? )?(\d\d?[- ]?{_MONTH}\b|{_MONTH}[- ]\d)).*", re.IGNORECASE),
    "number": _VALUE,
    "code": re.compile(r"[^\s\d@]*[\d@]\S*"),
}
_MEASURES = {"whole", "date", "number"}

Rows = Sequence[Sequence[str]]


def kind_of(cell: str) -> str:
    """A cell's look: blank, whole, date, number, code or words."""
    cell = cell.strip()
    if cell.lower() in NO_VALUE:
        return "blank"
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell)), "words")


def usual_kinds(rows: Rows) -> list[str]:
    """The commonest look of each column's filled cells."""
    usual = []
    for cells in zip_longest(*rows, fillvalue=""):
        kinds = [kind for kind in map(kind_of, cells) if kind != "blank"]
        usual.append(max(dict.fromkeys(kinds), key=kinds.count, default="blank"))
    return usual


def header_rank(row: Sequence[str], request: Request) -> tuple[int, int]:
    """How much a row looks like the header: the wanted names in it, then its distinct words."""
    names = {plain_name(cell) for cell in row if not _VALUE.fullmatch(cell.strip())} - {""}
    spellings = {plain_name(name) for cell in row for name in (cell, UTC_SUFFIX.sub("", cell))}
    return len(spellings & set(map(plain_name, request.wanted))), len(names)


def find_header(head: Rows, request: Request) -> int:
    """Which of a file's first rows names the columns."""
    if not any(cell.strip() for row in head for cell in row):
        raise SourceError(f"{request.name} is empty: it has not even a header. Export it again.")
    index = max(range(len(head)), key=lambda index: header_rank(head[index], request))
    row = head[index]
    limits.check(request.name, columns=len(row))
    named = header_rank(row, request)[0]
    if named > 1 or plain_name(request.source.customer_id) in map(plain_name, row):
        return index
    if _MEASURES.isdisjoint(map(kind_of, row)) and (named or _tops_values(head, index)):
        return index
    raise SourceError(
        f"{request.name} has no header that names {' or '.join(map(repr, request.wanted[:2]))} in its first "
        f"{HEAD_ROWS} rows. Add one, or put the names that it has in [{request.section}]."
    )


def _tops_values(head: Rows, index: int) -> bool:
    """Whether a row of unknown names stands where a column's values begin, and is not itself like the rows below."""
    kinds = list(zip(map(kind_of, head[index]), usual_kinds(head[index + 1 :]), strict=False))
    if ("code", "code") in kinds:
        return False
    kinds_above = {(column, kind_of(cell)) for row in head[:index] for column, cell in enumerate(row)}
    for column, (own, below) in enumerate(kinds):
        if own != "blank" and below not in ("blank", "words") and (column, below) not in kinds_above:
            return True
    return False
