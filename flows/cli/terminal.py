"""What the commands print for people."""

from __future__ import annotations

from typing import Any


def status(*results: Any) -> None:
    print(results[0])


check = evaluation = backfill = show = history = threshold = effect = replay = proposal = status
