"""Keeps the rows that a source's `where` asks for."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from evalcore.errors import SourceError
from evalcore.rules.unreadable import for_error
from evalcore.sources.cells.text import read_categories, spelling
from evalcore.sources.table import Request, Table, derived
from evalcore.stats.arrays import Bools

_WRITTEN_AS_FLOAT = re.compile(r"-?\d+(\.\d+(e[-+]?\d{1,3})?|e[-+]\d{1,3})")  # but 007 and 1e5 are codes


def rows_where(parts: Iterable[Table], request: Request, wanted: Sequence[str]) -> Iterator[Table]:
    """Of each part, the `wanted` columns of the rows that have one of the declared values in every `where` column.

    Values compare as categories are spelt, whatever their letter case, and "" stands for a blank cell.
    """
    if not request.source.where:
        yield from parts
        return
    total = 0
    kept_up_to = dict.fromkeys(request.source.where, 0)  # the rows that pass each column and those before it
    for part in parts:
        total += len(part)
        rows = np.ones(len(part), bool)
        for name in kept_up_to:
            rows &= _matching_rows(part, name)
            kept_up_to[name] += int(np.count_nonzero(rows))
        columns = derived([part], [name for name in part.columns if name in wanted], part.columns.__getitem__)
        yield replace(part, columns=columns).only(rows)
    for name, kept in kept_up_to.items():
        if total and not kept:
            raise SourceError(
                f"{request.section}.where keeps none of the {total:,} rows of {request.name}. "
                f"Compare its values for {name!r} with those in that column."
            )


def _compared(value: str, decimal: str) -> str:
    """The spelling in which values are compared. It is lenient, since a row that does not match is dropped unseen."""
    text = spelling(unicodedata.normalize("NFKC", value)).casefold()
    number = text.replace(decimal, ".")
    if _WRITTEN_AS_FLOAT.fullmatch(number):
        return f"{Decimal(number).normalize():f}"
    return text


def _matching_rows(table: Table, name: str) -> Bools:
    request = table.request
    if name not in table.columns:
        closest = difflib.get_close_matches(name, list(filter(None, table.header)), n=12, cutoff=0)
        raise SourceError(
            f"There is no column {name!r} in {request.name}. "
            f"In {request.section}.where, name one of its own: {', '.join(map(repr, closest))}."
        )
    column, fault = read_categories(table, name)
    if fault:
        explanation = for_error(fault.explanation)
        raise SourceError(f"{request.section}.where cannot read every cell of {name!r}. {explanation}")
    decimal = request.source.decimal
    values = {_compared(str(value), decimal) for value in request.source.where[name]}
    labels = (*column.labels, "")  # a blank's code, -1, picks the last
    matches = np.array([_compared(label, decimal) in values for label in labels])
    return matches[column.codes]
