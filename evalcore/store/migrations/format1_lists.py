"""Packs what format 1 kept of its lists as JSON numbers. It imports no record class, like `format1_records`."""

import struct
import zlib
from datetime import datetime

from evalcore.store.migrations.format1_records import Body


def list_outcomes(card: Body) -> tuple[Body, bytes]:
    """A scorecard without the rows of its list, and those rows packed."""
    rows = card["list_outcomes"]
    size = len(rows["keys"])
    columns = struct.pack(f"<{size}Q{size}d{size}?", *rows["keys"], *rows["weights"], *rows["churned"])
    return card | {"list_outcomes": {"rows": size, "terms": []}}, zlib.compress(columns, level=1)


class Newcomers:
    """Finds the newcomers of each release. Give it the releases in the order recorded."""

    def __init__(self) -> None:
        self._first_released: dict[int, datetime] = {}

    def of(self, release: Body, listing: Body) -> bytes:
        """The sorted keys of the customers whom no release before this one had listed, and then their arms."""
        at, held = datetime.fromisoformat(release["at"]), {}
        for key, holdout in zip(listing["keys"], listing["holdout"], strict=True):
            if key not in self._first_released or at < self._first_released[key]:
                self._first_released[key], held[key] = at, holdout
        keys = sorted(held)
        return struct.pack(f"<{len(keys)}Q{len(keys)}?", *keys, *(held[key] for key in keys))
