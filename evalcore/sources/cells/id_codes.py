"""Numbers the ids of a long log as its pieces come, so that the text of each is kept and cleaned about once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcore.rules.siphash import mixed
from evalcore.stats.arrays import Ints, Keys

Codes = NDArray[np.int32]

_STRIDE = 32  # bytes of each text that are hashed in one step
_FIRST_BYTES = (255 * np.tri(_STRIDE + 1, _STRIDE, -1, np.uint8)).view("<u8")  # row `n` masks the first `n` bytes
_SLOTS_FOR_EACH = 4  # the fewest for each text, so that two seldom want the same one
_MOST_SLOT_BITS = 25


def fingerprints(texts: pa.Array) -> Keys:
    """A quick 64-bit hash of each text of a `large_string` array without nulls. It is never stored."""
    _, offsets, written = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    utf8 = np.frombuffer(written or b"", np.uint8)[bounds[0] : bounds[-1]]
    padded = np.concatenate([utf8, np.zeros(_STRIDE, np.uint8)])
    starts, lengths = bounds[:-1] - bounds[0], np.diff(bounds)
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
