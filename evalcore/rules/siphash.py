"""Hashes texts as `pandas.util.hash_array` does: SipHash-2-4, and then the last step of SplitMix64.

pandas needs a Python string for each text, and holds the interpreter's lock. This reads Arrow's bytes where they are,
many texts at a time, and so is about three times as fast on each core.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalcore.rules.utf8 import utf8_of
from evalcore.stats.arrays import Keys

if TYPE_CHECKING:
    import pyarrow as pa

_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(8)], np.uint64)  # masks of a word's first bytes
_AT_ONCE = 2**16  # texts whose working state fits the processor's cache


def hash_texts(texts: "pa.Array", key: bytes) -> Keys:
    """The hash of each text, under a `key` of 16 bytes."""
    start = _START ^ np.frombuffer(key * 2, "<u8")
    hashes = np.empty(len(texts), np.uint64)
    for first in range(0, len(texts), _AT_ONCE):
        utf8, bounds = utf8_of(texts[first : first + _AT_ONCE].cast("large_string"))
        hashes[first : first + _AT_ONCE] = mixed(_siphash(utf8, bounds, start))
    return hashes


def _siphash(utf8: NDArray[np.uint8], bounds: NDArray[np.int64], start: Keys) -> Keys:
    """The hash of each text. Text `n` is the bytes from `bounds[n]` to `bounds[n + 1]`."""
    padded = np.concatenate([utf8, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(utf8) + 1, "<u8", padded, strides=1)  # the eight bytes that start at each byte
    lengths = np.diff(bounds)
    # The longest come first, so that the texts with a word still to take in are always the first so many.
    order = np.argsort(-(lengths >> 3), kind="stable")
    starts, lengths = bounds[order], lengths[order]
    with_word = np.cumsum(np.bincount(lengths >> 3)[::-1])[::-1]
    state = np.repeat(start[:, None], len(order), axis=1)
    for place, count in enumerate(with_word[1:].tolist()):
        _take_in(state[:, :count], word_at[starts[:count] + 8 * place])
    rest = word_at[starts + (lengths & ~7)] & _FIRST_BYTES[lengths & 7]
    _take_in(state, rest | (lengths.astype(np.uint64) << 56))
    state[2] ^= 0xFF
    _stir(state, rounds=4)
    hashes = np.empty(len(order), np.uint64)
    hashes[order] = np.bitwise_xor.reduce(state)
    return hashes


def _take_in(state: Keys, words: Keys) -> None:
    state[3] ^= words
    _stir(state, rounds=2)
    state[0] ^= words


def _stir(state: Keys, *, rounds: int) -> None:
    """SipHash's rounds, in place."""
    v0, v1, v2, v3 = state
    carried = np.empty_like(v0)

    def rotate(words: Keys, bits: int) -> None:
        np.right_shift(words, 64 - bits, out=carried)
        words <<= bits
        words |= carried

    def step(total: Keys, turned: Keys, bits: int) -> None:
        total += turned
        rotate(turned, bits)
        turned ^= total

    for _ in range(rounds):
        step(v0, v1, 13)
        rotate(v0, 32)
        step(v2, v3, 16)
        step(v0, v3, 21)
        step(v2, v1, 17)
        rotate(v2, 32)


def mixed(hashes: Keys) -> Keys:
    """The last step of SplitMix64, in place. Every bit of a value then bears on every other."""
    for bits, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> bits
        hashes *= factor
    hashes ^= hashes >> 31
    return hashes
