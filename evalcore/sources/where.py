"""Keeps the rows that a source's `where` asks for."""

import difflib
import re
import unicodedata
from dataclasses import replace
from decimal import Decimal

import numpy as np

from evalcore.errors import SourceError
from evalcore.rules.unreadable import for_error
from evalcore.sources.cells.text import read_categories, spelling
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools

_WRITTEN_AS_FLOAT = re.compile(r"-?\d+(\.\d+(e[-+]?\d{1,3})?|e[-+]\d{1,3})")  # but 007 and 1e5 are codes


def rows_where(table: Table, wanted: tuple[str, ...]) -> Table:
    """The `wanted` columns of the rows that have one of the declared values in every `where` column.

    Values compare as categories are spelt, whatever their letter case, and "" stands for a blank cell.
    """
    request = table.request
    if not request.source.where:
        return table
    kept = np.ones(len(table), bool)
    for name in request.source.where:
        kept &= _matching_rows(table, name)
        if len(table) and not kept.any():
            raise SourceError(
                f"{request.section}.where keeps none of the {len(table):,} rows of {request.name}. "
                f"Compare its values for {name!r} with those in that column."
            )
    columns = {name: cells for name, cells in table.columns.items() if name in wanted}
    return replace(table, columns=columns).without(~kept)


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
