"""Cells as numbers. One cast reads a clean column; only the cells that it cannot read get more work."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.batch import Unreadable
from evalcore.rules.records.facts import Fact, fact
from evalcore.sources.cells.text import NO_VALUE, as_text, blanked, is_one_of, mask, text_of, trimmed, values_of
from evalcore.sources.table import Table
from evalcore.stats.arrays import Bools, Floats

# Each word for yes with its no. The last line is how spreadsheets in those languages write true and false.
_ANSWERS = (
    "yes/no y/n true/false t/f sim/não sim/nao sí/no si/no sì/no oui/non ja/nein ja/nee ja/nej ja/nei да/нет "
    "是/否 はい/いいえ 예/아니요 예/아니오 "
    "verdadeiro/falso verdadero/falso vero/falso vrai/faux wahr/falsch waar/onwaar истина/ложь"
)
_YES, _NO = zip(*(pair.split("/") for pair in _ANSWERS.split()), strict=True)
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?(e-2)?$"
_SPELLINGS = (
    (r"[−–]", "-"),
    (r"∞", "inf"),
    (r"^'|\s*((R|US|CA?|AU?|NZ|HK|MX|NT|S)?\$|[€£¥₹₩円元])\s*", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),  # accountants' negatives
    (r"(\d)[ '’](\d{3})", r"\1\2"),
    (r"(\d)[ '’](\d{3})", r"\1\2"),  # again, as neighbouring groups share a digit
    (r"\s*%$", "e-2"),
)


def read_numbers(table: Table, name: str, *, yes_no: bool = False) -> tuple[Floats, Unreadable | None]:
    """A column as floats, with NaN for a blank or unreadable cell. With `yes_no`, yes and no read as 1 and 0."""
    cells = values_of(table, name)
    if cells.type == pa.float64() or pa.types.is_integer(cells.type):
        return _floats(cells), None
    # Other types go through text, so that a float32 0.1 gives the same number as 0.1 in a CSV file.
    text = as_text(cells)
    typed = pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    comma = table.request.source.decimal == "," and not typed
    if not comma:
        values = _cast(text)
        if values is not None:
            return values, None
    text = trimmed(text)
    text = blanked(text, is_one_of(text, NO_VALUE))
    if yes_no and pc.all(is_one_of(pc.utf8_lower(text.drop_null().unique()), (*_YES, *_NO, "1", "0"))).as_py():
        return _floats(pc.if_else(text.is_valid(), is_one_of(pc.utf8_lower(text), (*_YES, "1")), None)), None
    if comma:
        text = _swap_marks(text)
    values = _cast(text)
    if values is not None:
        return values, None
    return _read_untidy(table, name, text, comma=comma)


def read_flags(table: Table, name: str) -> tuple[Bools, Unreadable | None]:
    """A column of yes and no. A blank is no, but a column with nothing else is unreadable."""
    text = trimmed(text_of(table, name)).dictionary_encode().unify_dictionaries().combine_chunks()
    if pc.all(is_one_of(text.dictionary, NO_VALUE), min_count=0).as_py():
        cause = fact("unreadable.all_blank")
        return np.zeros(len(table), bool), table.unreadable(name, np.ones(len(table), bool), cause)
    words = pc.utf8_lower(text.dictionary)
    yes = is_one_of(words, (*_YES, "1", "1.0", "1,0", "x", "✓"))
    known = pc.or_(yes, is_one_of(words, (*_NO, "0", "0.0", "0,0", *NO_VALUE)))
    unknown = mask(pc.invert(known).take(text.indices))
    return mask(yes.take(text.indices)), table.unreadable(name, unknown, fact("unreadable.not_yes_or_no"))


def _floats(cells: pa.ChunkedArray) -> Floats:
    """The cells as floats. Every zero and every NaN gets the same bytes, so that equal numbers have one digest."""
    values = np.frombuffer(pa.allocate_buffer(8 * len(cells)))  # Arrow's pool reuses the memory of the last column
    start = 0
    for chunk in cells.chunks:  # a whole column at once would be copied twice more
        end = start + len(chunk)
        np.add(chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), 0.0, out=values[start:end])
        values[start:end][np.isnan(values[start:end])] = np.nan
        start = end
    return values


def _cast(text: pa.ChunkedArray) -> Floats | None:
    """The cells as floats, or None unless all are plain numbers or null."""
    with suppress(pa.ArrowInvalid):
        text[:1000].cast(pa.float64())  # a cast that fails on every cell is slow to say so
        return _floats(text)
    return None


def _swap_marks(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turns points into commas, and commas into points."""
    for old, new in ((".", "\x01"), (",", "."), ("\x01", ",")):
        text = pc.replace_substring(text, old, new)
    return text


def _read_untidy(table: Table, name: str, text: pa.ChunkedArray, *, comma: bool) -> tuple[Floats, Unreadable | None]:
    """Reads a column in which some cells have a currency sign, grouped digits, a percent sign or the like."""
    odd = pc.invert(pc.match_substring_regex(text, _PLAIN))
    values = _floats(blanked(text, odd))
    odd_rows = mask(odd)
    tidy = pc.utf8_normalize(text.filter(odd), "NFKC")
    for pattern, replacement in _SPELLINGS:
        tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    # 1,234 is a thousand only if the config or another cell shows which mark is the decimal one.
    declared = "decimal" in table.request.source.model_fields_set
    if declared or pc.any(pc.match_substring_regex(text, r"\d\.\d|\d,\d{2,3},\d")).as_py():
        tidy = pc.if_else(pc.match_substring_regex(tidy, _GROUPED), pc.replace_substring(tidy, ",", ""), tidy)
    failed = pc.invert(pc.match_substring_regex(tidy, _PLAIN))
    values[odd_rows] = _floats(blanked(tidy, failed))
    failed_rows = np.zeros(len(values), bool)
    failed_rows[odd_rows] = mask(failed)
    if not failed_rows.any():
        return values, None
    cause = _cause(tidy.filter(failed)[:1], table.request.section, comma=comma)
    return values, table.unreadable(name, failed_rows, cause)


def _cause(first: pa.ChunkedArray, section: str, *, comma: bool) -> Fact:
    """The likely reason why `first`, the first unreadable cell, is no number."""

    def looks(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(first, pattern)).as_py())

    if looks(r"^[-+]?[\d.]*,[\d.,]+([eE][-+]?\d+)?$"):
        if comma:
            return fact("unreadable.point", section=section)
        if looks(_GROUPED):
            return fact("unreadable.comma_or_thousands", section=section)
        return fact("unreadable.comma", section=section)
    if looks("^#"):
        return fact("unreadable.number_error")
    return fact("unreadable.not_a_number")
