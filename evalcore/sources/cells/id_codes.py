"""Numbers the ids of a long log as its pieces come, so that the text of each is kept and cleaned once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.rules.siphash import mixed
from evalcore.rules.utf8 import utf8_of
from evalcore.sources.growing import Growing
from evalcore.stats.arrays import Ints, Keys

Codes = NDArray[np.int32]

_STRIDE = 32  # bytes of each text that are hashed in one step
_FIRST_BYTES = (255 * np.tri(_STRIDE + 1, _STRIDE, -1, np.uint8)).view("<u8")  # row `n` masks the first `n` bytes
_SLOTS_FOR_EACH = 3  # the fewest for each text, so that most have the one that they want


def fingerprints(texts: pa.Array) -> Keys:
    """A quick 64-bit hash of each text of an array without nulls. It is never stored."""
    utf8, bounds = utf8_of(texts)
    padded = np.concatenate([utf8, np.zeros(_STRIDE, np.uint8)])
    starts, lengths = bounds[:-1], np.diff(bounds)
    hashes = _hash_of_stride(padded, starts, lengths, number=0) + lengths.view(np.uint64)
    longer, number = np.flatnonzero(lengths > _STRIDE), 1
    while len(longer):
        done = number * _STRIDE
        hashes[longer] += _hash_of_stride(padded, starts[longer] + done, lengths[longer] - done, number=number)
        longer, number = longer[lengths[longer] > done + _STRIDE], number + 1
    return hashes


def _hash_of_stride(utf8: NDArray[np.uint8], starts: Ints, lengths: Ints, *, number: int) -> Keys:
    """The sum of the hashes of each text's next words. A word past a text's end adds nothing."""
    count = min(int(lengths.max(initial=0)) // 8 + 1, _STRIDE // 8)
    stride_at = np.ndarray(len(utf8) - _STRIDE + 1, f"V{8 * count}", utf8, strides=1)  # what starts at each byte
    words = stride_at[starts].view("<u8").reshape(-1, count)
    words &= _FIRST_BYTES[:, :count].take(lengths, axis=0, mode="clip")
    factors = mixed(np.arange(1, count + 1, dtype=np.uint64) + number * _STRIDE) | 1  # one for each place in a text
    hashes = mixed(words[:, 0] * factors[0])
    for place in range(1, count):
        hashes += mixed(words[:, place] * factors[place])
    return hashes


class IdCodes:
    """Gives each text a code, which is its position in `texts()`.

    A text is recognised by its fingerprint, whose first bits name a slot. Its code is there, or in a later slot before
    the next empty one.
    """

    def __init__(self) -> None:
        self._texts = [pa.array([""], pa.large_string())]  # an empty slot holds code 0
        self._known = Growing(fingerprints(self._texts[0]))  # of each code
        self._code_in = np.zeros(2, np.int32)

    def texts(self) -> pa.ChunkedArray:
        """The text of each code."""
        return pa.chunked_array(self._texts)

    def codes_of(self, texts: pa.Array, prints: Keys) -> Codes:
        """The code of each of `texts`, whose `fingerprints` are `prints`."""
        codes, unknown = self._find(prints)
        new_prints, which = np.unique(prints[unknown], return_inverse=True)
        examples = np.empty(len(new_prints), np.intp)
        examples[which] = unknown
        first_code = len(self._known.values)
        codes[unknown] = first_code + which
        self._texts.append(texts.take(examples).cast(pa.large_string()))
        self._known.extend(new_prints)
        self._enter(first_code)
        return codes

    def _find(self, prints: Keys) -> tuple[Codes, Ints]:
        """The code of each fingerprint, and the rows of those that have none yet."""
        known, slots = self._known.values, self._slots(prints)
        codes = self._code_in.take(slots)
        missed = rows = np.flatnonzero(known.take(codes) != prints)
        step = 0
        while len(rows := rows[codes[rows] > 0]):
            step += 1
            codes[rows] = found = self._code_in.take(slots[rows] + step, mode="wrap")
            rows = rows[known.take(found) != prints[rows]]
        return codes, missed[(codes[missed] == 0) & (prints[missed] != known[0])]

    def _slots(self, prints: Keys) -> Ints:
        return (prints >> (65 - len(self._code_in).bit_length())).view(np.int64)

    def _enter(self, first_code: int) -> None:
        """Puts the codes from this one on in their slots, or all of them in a larger table."""
        known = self._known.values
        if len(known) * _SLOTS_FOR_EACH > len(self._code_in):
            self._code_in, first_code = np.zeros(2 ** (2 * len(known) * _SLOTS_FOR_EACH).bit_length(), np.int32), 1
        codes, slots = np.arange(first_code, len(known), dtype=np.int32), self._slots(known[first_code:])
        while len(codes):
            held = self._code_in.take(slots)
            self._code_in[slots] = np.where(held, held, codes)  # of several that want one slot, one gets it
            left = np.flatnonzero(self._code_in.take(slots) != codes)
            codes, slots = codes[left], (slots[left] + 1) % len(self._code_in)
