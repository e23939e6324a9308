"""The flows' clock. A simulation sets it here, so that no flow parameter can make a run act for another time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Simulation:
    now: datetime
    skip: frozenset[str]


_simulation: ContextVar[Simulation | None] = ContextVar("simulation", default=None)


@contextmanager
def simulated(now: datetime, skip: Collection[str] = ()) -> Iterator[None]:
    """Flows called inside take `now` for the time, retry without waiting, and leave out the steps named in `skip`.

    Only steps without a result can be left out: `render-reports`, `deliver-messages` and `drill-down`.
    """
    token = _simulation.set(Simulation(now, frozenset(skip)))
    try:
        yield
    finally:
        _simulation.reset(token)


def simulation() -> Simulation | None:
    return _simulation.get()


def now() -> datetime:
    return current.now if (current := simulation()) else datetime.now(UTC)


def skipped(step: str) -> bool:
    return (current := simulation()) is not None and step in current.skip
