"""Cells as text: ids and categories, spelt one way whichever format they came in."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from evalcore.rules.batch import Categories, Unreadable, tally
from evalcore.rules.records.facts import fact
from evalcore.rules.utf8 import utf8_of
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools

_SPACES = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"
_NO_CATEGORY = ("", "n/a", "#n/a", "null", "\\n", "<na>")  # `NA` and `None` are a region and a plan
NO_VALUE = (*_NO_CATEGORY, "na", "n.a.", "none", "nan", "nat", ".", "-", "–", "—")
_NO_ID = ("NULL", "null", "(null)", "\\N", "nan", "NaN", "<NA>", "N/A", "n/a")  # but `NA`, `None` and `Nan` are ids
_SHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)"
_MANGLED_ID = rf"^(\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{{16,}}[.,]0+|\d{{1,3}}(,\d{{3}})+|#N/A|{_SHEET_ERROR})$"
_WHOLE = re.compile(r"(-?\d+)\.0+")
_BOOLEANS = {"true": "1", "false": "0"}
_TELLING_BYTES = "".join((_SPACES, ".,+#=", *_NO_ID)).encode()
_SEARCHED_AT_ONCE = 2**18  # bytes, which stay in the processor's cache from one search to the next


def mask(flags: pa.Array | pa.ChunkedArray) -> Bools:
    """Arrow's booleans as a NumPy mask, with false for a null."""
    return np.array(flags.fill_null(False), dtype=bool)


def is_one_of(text: pa.Array | pa.ChunkedArray, words: Iterable[str]) -> pa.Array | pa.ChunkedArray:
    """Which cells, in lower case, are among `words`."""
    return pc.is_in(pc.ascii_lower(text), pa.array(words, text.type))


def blanked(cells: pa.Array | pa.ChunkedArray, where: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The cells, with null wherever `where` is true."""
    if not pc.any(where).as_py():
        return cells
    return pc.if_else(where, pa.scalar(None, cells.type), cells)


def trimmed(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The text without the spaces around each cell, and null where nothing is left."""
    text = pc.utf8_trim(text, _SPACES)
    return blanked(text, pc.equal(pc.binary_length(text), 0))


def as_typed(value: object, decimal: str = ".", *, exact_below: float = 1e15) -> str | None:
    """A sheet's or a database's value as text. A number too large to be exact gets an exponent, which marks it."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float):
        if abs(value) >= exact_below:
            return f"{value:.16e}".replace(".", decimal)
        if value.is_integer():
            return str(int(value))
        return repr(value).replace(".", decimal)
    if isinstance(value, Decimal):
        return f"{value:f}".replace(".", decimal)
    if isinstance(value, CellError):
        return value.value
    return str(value)


def values_of(table: Table, name: str) -> pa.ChunkedArray:
    """A column with any dictionary undone."""
    cells = table.columns[name]
    if not pa.types.is_dictionary(cells.type):
        return cells
    kind = pa.large_string() if cells.type.value_type == pa.string() else cells.type.value_type
    return cells.cast(kind)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any plain type as text, with null for NaN."""
    if isinstance(cells.type, pa.BaseExtensionType):  # a UUID
        return pa.chunked_array([pa.array(map(as_typed, cells.to_pylist()), pa.large_string())])
    if pa.types.is_floating(cells.type):
        cells = blanked(cells, pc.is_nan(cells))
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def text_of(table: Table, name: str) -> pa.ChunkedArray:
    """A column as text, whichever type it has."""
    return as_text(values_of(table, name))


def as_one_array(texts: pa.ChunkedArray) -> pa.Array:
    """The texts as one array of large strings."""
    return texts.cast(pa.large_string()).combine_chunks()


def read_ids(table: Table, name: str) -> tuple[pa.ChunkedArray, Unreadable | None]:
    """A column's ids, as `clean_ids` spells them. A mangled one is unreadable."""
    ids, mangled = _cleaned(values_of(table, name))
    return ids, table.unreadable(name, mangled, fact("unreadable.mangled_id"))


def clean_ids(cells: pa.ChunkedArray) -> tuple[pa.Array, Bools]:
    """Ids as typed, with "" for a blank or a null, and which of them may have lost digits in a float."""
    ids, mangled = _cleaned(cells)
    return as_one_array(ids), mangled


def _cleaned(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Bools]:
    if pa.types.is_floating(cells.type):
        ids, mangled = _ids_from_floats(cells)
    else:
        ids, mangled = as_text(cells), np.zeros(len(cells), bool)
    del cells  # each step frees the text of the one before, since ids can fill much of the memory
    if ids.null_count:
        ids = ids.fill_null("")
    # A search of the raw bytes is quick, and spares most columns the slower steps below.
    written = _bytes_among(ids, _TELLING_BYTES)
    if written & set(_SPACES.encode()):
        ids = pc.utf8_trim(ids, _SPACES)
    if written & set(b".,+#="):
        ids = pc.replace_substring_regex(ids, r'^="([^"]*)"$', r"\1")  # exports write ="007" to keep Excel's zeros
        mangled |= mask(pc.match_substring_regex(ids, _MANGLED_ID))
        ids = _without_zero_decimals(ids)
    if any(written >= set(null.encode()) for null in _NO_ID):
        ids = blanked(ids, pc.is_in(ids, pa.array(_NO_ID, ids.type))).fill_null("")
    return ids, mangled


def _bytes_among(texts: pa.ChunkedArray, wanted: bytes) -> set[int]:
    """Those of the `wanted` bytes that occur in any of the texts."""
    occurring: set[int] = set()
    for chunk in texts.chunks:
        written, _ = utf8_of(chunk)
        for first in range(0, len(written), _SEARCHED_AT_ONCE):
            some = written[first : first + _SEARCHED_AT_ONCE].tobytes()
            occurring |= {byte for byte in set(wanted) - occurring if byte in some}
    return occurring


def _ids_from_floats(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Bools]:
    """The ids as text, and which of them are fractions or too large for a float to hold exactly."""
    numbers = cells.to_numpy()
    exact_below = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    exact = (np.abs(numbers) < exact_below) & (numbers == np.floor(numbers))
    whole = pa.array(np.where(exact, numbers, 0).astype(np.int64)).cast(pa.large_string())
    return pc.if_else(pa.array(exact), whole, as_text(cells)), ~exact & ~np.isnan(numbers)


def _without_zero_decimals(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas writes 17850 as 17850.0. That is undone, unless other ids such as 12.1 have real decimals."""
    whole = pc.replace_substring_regex(ids, r"^(\d+)[.,]0+$", r"\1")
    if pc.any(pc.match_substring_regex(whole, r"^\d+[.,]\d+$")).as_py():
        return ids
    return whole


def spelling(text: str) -> str:
    """A category's one spelling, or "" for a blank. A boolean is 1 or 0, as SQLite has to store it."""
    text = unicodedata.normalize("NFC", text.strip(_SPACES))
    lower = text.lower()
    if lower in _NO_CATEGORY:
        return ""
    whole = _WHOLE.fullmatch(text)
    if whole:
        return whole[1]
    return _BOOLEANS.get(lower, text)


def read_categories(table: Table, name: str) -> tuple[Categories, Unreadable | None]:
    """A column as categories, each in its one `spelling`. A spreadsheet's error is unreadable, and reads as blank."""
    cells = table.columns[name]
    if not pa.types.is_dictionary(cells.type):
        cells = text_of(table, name).dictionary_encode()
    encoded = cells.unify_dictionaries().combine_chunks()
    distinct = as_text(pa.chunked_array([encoded.dictionary])).fill_null("")
    # A null gets the index after the last distinct value, so the arrays below have one more entry.
    indexes = encoded.indices.cast(pa.int32()).fill_null(len(distinct))
    errors = np.append(mask(pc.match_substring_regex(distinct, rf"^\s*{_SHEET_ERROR}\s*$")), False)
    occurrences = tally(indexes.to_numpy(), len(errors))
    kept = (occurrences > 0) & ~errors
    spelt = [spelling(text) if keep else "" for text, keep in zip([*distinct.to_pylist(), ""], kept, strict=True)]
    labels = sorted(set(spelt) - {""})
    code_of = {label: code for code, label in enumerate(labels)}
    code_of_index = np.array([code_of.get(label, -1) for label in spelt], np.int32)
    codes = pc.take(code_of_index, indexes, boundscheck=False).to_numpy()
    counts = np.bincount(code_of_index + 1, occurrences, len(labels) + 1)[1:].astype(np.intp)
    fault = None
    if errors.any():
        fault = table.unreadable(name, errors[indexes.to_numpy()], fact("unreadable.category_error"))
    return Categories(tuple(labels), codes, counts), fault
