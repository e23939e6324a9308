"""How a job names its steps and shows progress. A command just runs them; a flow runs each as a Prefect task."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Protocol, TypeVar

T = TypeVar("T")
Progress = Callable[[Sequence[date], str], Iterable[date]]  # wraps the dates, given a word for what is being done


class Steps(Protocol):
    """Runs one named step of a job."""

    def __call__(self, name: str, work: Callable[[], T], *, reads: bool = False) -> T:
        """Run `work`. A step that only `reads` the user's sources is safe to retry."""


def directly(name: str, work: Callable[[], T], *, reads: bool = False) -> T:
    """The `Steps` of a command, which just does the work."""
    return work()


def silently(days: Sequence[date], _doing: str) -> Iterable[date]:
    """The `Progress` that shows nothing."""
    return days
