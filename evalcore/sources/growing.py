"""An array that is filled a piece at a time."""

from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from evalcore.sources import limits

Kind = TypeVar("Kind", bound=np.generic)

# From this many values on, the array gets room for the largest source allowed. Unused room takes no memory.
_LONG = 2**18


class Growing(Generic[Kind]):
    """Joining the pieces at the end would take twice the memory. `empty` gives their type."""

    def __init__(self, empty: NDArray[Kind]) -> None:
        self._room = self.values = empty

    def extend(self, more: NDArray[Kind]) -> None:
        """Adds these to the end of `values`."""
        old, new = len(self.values), len(self.values) + len(more)
        if new > len(self._room):
            self._room = np.empty(limits.ROWS if _LONG <= new <= limits.ROWS else 2 * new, self.values.dtype)
            self._room[:old] = self.values
        self._room[old:new] = more
        self.values = self._room[:new]
