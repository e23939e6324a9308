"""The flows' clock. A simulation sets it here, so that no flow parameter can make a run act for another time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Simulation:
    """The time that flows take for now, and the steps that they leave out."""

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
    """The simulation that this code runs in, if any."""
    return _simulation.get()


def now() -> datetime:
    """The simulation's time, or else the real one."""
    current = simulation()
    return current.now if current else datetime.now(UTC)


def skipped(step: str) -> bool:
    """Whether a simulation leaves out the step with this name."""
    current = simulation()
    return current is not None and step in current.skip
