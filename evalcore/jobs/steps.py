"""How a job names its steps. A command just runs them; a flow runs each as a Prefect task."""

from collections.abc import Callable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Steps(Protocol):
    def __call__(self, name: str, work: Callable[[], T], *, reads: bool = False) -> T:
        """Run `work`. A step that only `reads` the user's sources is safe to retry."""


def directly(name: str, work: Callable[[], T], *, reads: bool = False) -> T:
    return work()
