"""Named columns that are fetched when they are asked for, so that a wide table need not be in memory at once."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")


class OnDemand(Mapping[str, T]):
    """A mapping that calls a name's function each time its value is asked for, and keeps no value."""

    def __init__(self, fetchers: Mapping[str, Callable[[], T]]) -> None:
        self._fetchers = dict(fetchers)

    def __getitem__(self, name: str) -> T:
        return self._fetchers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._fetchers

    def __iter__(self) -> Iterator[str]:
        return iter(self._fetchers)

    def __len__(self) -> int:
        return len(self._fetchers)
