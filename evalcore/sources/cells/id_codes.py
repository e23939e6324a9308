"""Numbers the ids of a long log as its pieces come, so that the text of each is kept and cleaned about once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.rules.siphash import mixed
from evalcore.stats.arrays import Keys

Codes = NDArray[np.int32]

_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)  # masks of a word's first bytes
_SLOTS_FOR_EACH = 4  # the fewest for each text, so that two seldom want the same one
_MOST_SLOT_BITS = 25


def fingerprints(texts: pa.Array) -> Keys:
    """A quick 64-bit hash of each text of a `large_string` array without nulls. It is never stored."""
    _, offsets, written = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    padded = np.concatenate([np.frombuffer(written or b"", np.uint8)[bounds[0] : bounds[-1]], np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)  # the eight bytes that start at each byte
    starts, left = bounds[:-1] - bounds[0], np.diff(bounds)
    hashes = state = left.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    rows = None  # of the texts that have bytes left; at first all
    while len(state):
        state = mixed(state ^ (word_at[starts] & _FIRST_BYTES.take(left, mode="clip")))
        starts, left = starts + 8, left - 8
        if left.min() > 0:
            continue
        longer = np.flatnonzero(left > 0)
        if rows is None:
            hashes, rows = state, longer
        else:
            hashes[rows], rows = state, rows[longer]
        state, starts, left = state[longer], starts[longer], left[longer]
    return hashes


class IdCodes:
    """Gives each text a code, which is its position in `texts()`.

    A text is recognised by its fingerprint, in a table that has room for one text in each slot. One that has lost its
    slot to another gets a new code, so a few texts have several.
    """

    def __init__(self) -> None:
        self._texts = [pa.array([""], pa.large_string())]  # an empty slot holds code 0
        self._fingerprints = bytearray(fingerprints(self._texts[0]).data)
        self._bits = 1
        self._code_in = np.zeros(2**self._bits, np.int32)

    def texts(self) -> pa.ChunkedArray:
        """The text of each code."""
        return pa.chunked_array(self._texts)

    def codes_of(self, texts: pa.Array, prints: Keys) -> Codes:
        """The code of each of `texts`, whose `fingerprints` are `prints`."""
        codes = self._code_in.take(self._slots(prints))
        unknown = np.flatnonzero(self._known().take(codes) != prints)
        new_prints, first, which = np.unique(prints[unknown], return_index=True, return_inverse=True)
        first_code = len(self._known())
        codes[unknown] = first_code + which
        self._texts.append(texts.take(unknown[first]))
        self._fingerprints += new_prints.data
        self._enter(first_code)
        return codes

    def _known(self) -> Keys:
        """The fingerprint of each code."""
        return np.frombuffer(self._fingerprints, np.uint64)

    def _slots(self, prints: Keys) -> NDArray[np.int64]:
        return (prints >> (64 - self._bits)).view(np.int64)

    def _enter(self, first_code: int) -> None:
        """Puts the codes from this one on in their slots, or all of them in a larger table."""
        known = self._known()
        if len(known) * _SLOTS_FOR_EACH > len(self._code_in) and self._bits < _MOST_SLOT_BITS:
            self._bits = min((2 * len(known) * _SLOTS_FOR_EACH).bit_length(), _MOST_SLOT_BITS)
            self._code_in, first_code = np.zeros(2**self._bits, np.int32), 0
        self._code_in[self._slots(known[first_code:])] = np.arange(first_code, len(known))
