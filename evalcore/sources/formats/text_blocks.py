"""Turns the blocks of a delimited text file into UTF-8, and cuts them anew so that each holds whole rows."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from evalcore.sources.formats.files import decoding
from evalcore.sources.table import Request

_TAIL_BYTES = 2**16  # of filled rows that stay together at the end, where totals are held against the rows above
_LINES_TRIED = 1000
_NO_CONTENT = b' \t\r\n,;|"'
# Doubled quotes leave a value open or closed as it was. Only an odd number of them, or an escape, can change that.
_LAST_LONE_QUOTE = re.compile(rb'(?s).*(")(?:(?<!"")(?:"")*+(?!")|(?<=\\"))')
_BEFORE_A_CELL = re.compile(rb"(?:^|[,;\t|] ?|[\r\n\\]|\xef\xbb\xbf)\Z")


def whole_rows(blocks: Iterator[bytes], request: Request) -> Iterator[tuple[bytes, bool]]:
    """The text as pieces of UTF-8 that each end with a row, and whether each is the last. One block is one piece."""
    held: list[bytes] = []
    uncut = 0
    for block in filter(None, _in_utf8(blocks, request)):
        # Where no cut was found, the text must double before it is joined and searched again.
        if sum(map(len, held)) > 2 * uncut:
            text = b"".join(held)
            end = _end_of_a_row(text)
            held, uncut = [text[end:]], 0 if end else len(text)
            if end:
                yield _checked(text[:end], request), False
        held.append(block)
    held = [b"".join(held)]
    yield _checked(held[0], request), True


def _in_utf8(blocks: Iterator[bytes], request: Request) -> Iterator[bytes]:
    encoding = codecs.lookup(request.source.encoding).name
    if encoding.startswith("utf-8"):
        yield from blocks
        return
    first = next(blocks, b"")
    marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
    if encoding in ("utf-16", "utf-32") and not first.startswith(marks):
        encoding += "-le"  # Python assumes this of a whole text, but not of a stream
    with decoding(request.source.encoding, name=request.name, section=request.section):
        for text in codecs.iterdecode(chain([first], blocks), encoding):
            yield text.encode()


def _checked(text: bytes, request: Request) -> bytes:
    if not text.isascii():
        with decoding(request.source.encoding, name=request.name, section=request.section):
            text.decode()
    return text


def _end_of_a_row(text: bytes) -> int:
    """A late place in `text` at which a row surely ends, or 0. `text` starts with a row.

    A line may also end inside a quoted value. It does not if the last lone quote before it stands in the middle of a
    cell or at its end, since such a quote closes a value or is plain text.
    """
    end = len(text)
    while end > _TAIL_BYTES and not text[end - _TAIL_BYTES : end].strip(_NO_CONTENT):
        end -= _TAIL_BYTES
    end = max(end - 2 * _TAIL_BYTES, 0)
    line_end = b"\n" if b"\n" in text else b"\r"
    for _ in range(_LINES_TRIED):
        end = text.rfind(line_end, 0, end) + 1
        if text.endswith(b"\\", 0, max(end - 1, 0)):  # the line end may be escaped
            end -= 1
            continue
        quote = _LAST_LONE_QUOTE.match(text, 0, text.rfind(b'"', 0, end) + 1)
        if quote is None:
            return end
        position = quote.start(1)
        if not _BEFORE_A_CELL.search(text[max(position - 3, 0) : position]):
            return end
        end = position
    return 0
