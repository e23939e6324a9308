"""Cells as text: ids and categories, spelt one way whichever format they came in."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from evalcore.rules.batch import Categories, Unreadable
from evalcore.rules.records.facts import fact
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools

_SPACES = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"
_NO_CATEGORY = ("", "n/a", "#n/a", "null", "\\n", "<na>")  # `NA` and `None` are a region and a plan
NO_VALUE = (*_NO_CATEGORY, "na", "n.a.", "none", "nan", "nat", "-", "–", "—")
_NO_ID = ("NULL", "null", "(null)", "\\N", "nan", "NaN", "<NA>", "N/A", "n/a")  # but `NA`, `None` and `Nan` are ids
_SHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)"
_MANGLED_ID = rf"^(\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{{16,}}[.,]0+|\d{{1,3}}(,\d{{3}})+|#N/A|{_SHEET_ERROR})$"


def mask(flags: pa.Array | pa.ChunkedArray) -> Bools:
    return np.array(flags.fill_null(False), dtype=bool)


def is_one_of(text: pa.Array | pa.ChunkedArray, words: Iterable[str]) -> pa.Array | pa.ChunkedArray:
    return pc.is_in(pc.ascii_lower(text), pa.array(words, text.type))


def blanked(cells: pa.Array | pa.ChunkedArray, where: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.if_else(where, pa.scalar(None, cells.type), cells) if pc.any(where).as_py() else cells


def trimmed(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without the spaces around each cell, and null where nothing is left."""
    text = pc.utf8_trim(text, _SPACES)
    return blanked(text, pc.equal(pc.binary_length(text), 0))


def as_typed(value: object, decimal: str = ".", *, exact_below: float = 1e15) -> str | None:
    """A sheet's or a database's value as text. A number too large to be exact gets an exponent, which marks it."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float):
        if abs(value) >= exact_below:
            return f"{value:.16e}".replace(".", decimal)
        return str(int(value)) if value.is_integer() else repr(value).replace(".", decimal)
    if isinstance(value, Decimal):
        return f"{value:f}".replace(".", decimal)
    return value.value if isinstance(value, CellError) else str(value)


def values_of(table: Table, name: str) -> pa.ChunkedArray:
    """A column with any dictionary undone."""
    cells = table.columns[name]
    if not pa.types.is_dictionary(cells.type):
        return cells
    kind = pa.large_string() if cells.type.value_type == pa.string() else cells.type.value_type
    return cells.cast(kind)


def text_of(table: Table, name: str, cells: pa.ChunkedArray | None = None) -> pa.ChunkedArray:
    cells = values_of(table, name) if cells is None else cells
    if isinstance(cells.type, pa.BaseExtensionType):  # a UUID
        return pa.chunked_array([pa.array(map(as_typed, cells.to_pylist()), pa.large_string())])
    if pa.types.is_floating(cells.type):
        cells = blanked(cells, pc.is_nan(cells))
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def read_ids(table: Table, name: str) -> tuple[pa.Array, Unreadable | None]:
    """Ids as typed, with "" for a blank or a null. One that passed through a float is flagged if digits may be lost."""
    cells = values_of(table, name)
    mangled = np.zeros(len(table), bool)
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy()
        exact = (np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1)) & (numbers == np.floor(numbers))
        mangled = ~exact & ~np.isnan(numbers)
        whole = pa.array(np.where(exact, numbers, 0).astype(np.int64)).cast(pa.large_string())
        ids = pc.if_else(pa.array(exact), whole, text_of(table, name))
    else:
        ids = pc.utf8_trim(text_of(table, name, cells), _SPACES)
    ids = ids.cast(pa.large_string()).fill_null("").combine_chunks()
    written = (ids.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if any(mark in written for mark in (b".", b",", b"+", b"#", b"=")):
        ids = pc.replace_substring_regex(ids, r'^="([^"]*)"$', r"\1")  # how an export keeps Excel from mangling
        mangled |= mask(pc.match_substring_regex(ids, _MANGLED_ID))
        whole = pc.replace_substring_regex(ids, r"^(\d+)[.,]0+$", r"\1")  # pandas writes 17850 as 17850.0
        ids = ids if pc.any(pc.match_substring_regex(whole, r"^\d+[.,]\d+$")).as_py() else whole
    if (b"N" in written or b"n" in written) and any(all(byte in written for byte in null.encode()) for null in _NO_ID):
        ids = blanked(ids, pc.is_in(ids, pa.array(_NO_ID, ids.type))).fill_null("")
    return ids, table.unreadable(name, mangled, fact("unreadable.mangled_id"))


def spelling(text: str) -> str:
    """A category's one spelling, or "" for a blank. A boolean is 1 or 0, as SQLite has to store it."""
    text = unicodedata.normalize("NFC", text.strip(_SPACES))
    lower = text.lower()
    if lower in _NO_CATEGORY:
        return ""
    if whole := re.fullmatch(r"(-?\d+)\.0+", text):
        return whole[1]
    return {"true": "1", "false": "0"}.get(lower, text)


def read_categories(table: Table, name: str) -> tuple[Categories, Unreadable | None]:
    cells = table.columns[name]
    if not pa.types.is_dictionary(cells.type):
        cells = text_of(table, name).dictionary_encode()
    encoded = cells.unify_dictionaries().combine_chunks()
    distinct = text_of(table, name, pa.chunked_array([encoded.dictionary])).fill_null("")
    indexes = encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()
    errors = np.append(mask(pc.match_substring_regex(distinct, rf"^\s*{_SHEET_ERROR}\s*$")), False)
    kept = (np.bincount(indexes, minlength=len(errors)) > 0) & ~errors
    spelt = [spelling(text) if keep else "" for text, keep in zip([*distinct.to_pylist(), ""], kept, strict=True)]
    labels = sorted(set(spelt) - {""})
    code_of = {label: code for code, label in enumerate(labels)}
    codes = np.array([code_of.get(label, -1) for label in spelt], np.int32)[indexes]
    cause = fact("unreadable.category_error")
    return Categories(tuple(labels), codes), table.unreadable(name, errors[indexes], cause)
