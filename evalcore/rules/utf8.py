"""The bytes of an Arrow array of texts, as NumPy arrays."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalcore.stats.arrays import Ints

if TYPE_CHECKING:
    import pyarrow as pa


def utf8_of(texts: "pa.Array") -> tuple[NDArray[np.uint8], Ints]:
    """The bytes, which are not copied, and their bounds: text `n` runs from `bounds[n]` to `bounds[n + 1]`.

    A null may have any bytes.
    """
    import pyarrow as pa

    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, written = texts.buffers()
    kind = np.int32 if texts.type == pa.string() else np.int64
    bounds = np.frombuffer(offsets, kind, texts.offset + len(texts) + 1)[texts.offset :]
    utf8 = np.frombuffer(written or b"", np.uint8)[bounds[0] : bounds[-1]]
    return utf8, np.subtract(bounds, bounds[0], dtype=np.int64)
