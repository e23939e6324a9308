"""A trigger's state, as a pure function of its verdicts in date order."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeVar

from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.facts import Fact, fact, first_few
from evalcore.rules.records.journal import Reading, State
from evalcore.rules.triggers.declaration import Judgement

LONGEST_CLEARING = 3  # no trigger needs more oks in a row to clear

Judged = TypeVar("Judged")


def state_after(verdicts: Iterable[Verdict | Literal["marginal"]], *, fire_after: int, clear_after: int) -> State:
    """Breaches in a row fire, and oks in a row clear. Unknown neither advances nor resets either count.

    A marginal verdict is ok, but does not count towards clearing. So a figure that hovers at its limit fires once.
    """
    state: State = "unknown"
    breaches = oks = 0
    for verdict in verdicts:
        if verdict == "breach":
            breaches, oks = breaches + 1, 0
            state = "firing" if breaches >= fire_after or state == "firing" else "pending"
        elif verdict != "unknown":
            breaches, oks = 0, oks + 1 if verdict == "ok" else 0
            state = "firing" if state == "firing" and oks < clear_after else "ok"
    return state


def since_all_clear(weeks: Sequence[Judged], read: Callable[[Judged], Reading | None]) -> list[Reading]:
    """The readings of `weeks`, oldest first, from the last run of oks that clears any trigger.

    Nothing before such a run bears on today's state, so a long and quiet history costs no time. `read` gives None
    for a week that has nothing to judge.
    """
    readings: list[Reading] = []
    oks = 0
    for week in reversed(weeks):
        reading = read(week)
        if reading is None:
            continue
        readings.append(reading)
        oks = oks + 1 if _verdict(reading) == "ok" else 0
        if oks == LONGEST_CLEARING:
            break
    return readings[::-1]


def from_readings(readings: Sequence[Reading], waiting: Fact, *, fire_after: int = 1, clear_after: int) -> Judgement:
    """The state after these readings, told by the newest one that explains it, or by `waiting` if there is none."""
    state = state_after(map(_verdict, readings), fire_after=fire_after, clear_after=clear_after)
    telling = readings
    if state in ("firing", "pending"):
        telling = [reading for reading in readings if reading.verdict == "breach"]
    if state == "ok" and readings[-1].verdict == "unknown":
        state = "unknown"  # an old ok does not vouch for today
    return Judgement(state, telling[-1].text if telling else waiting, tuple(readings))


def last_breach(readings: Sequence[Reading]) -> Reading:
    """The newest breach, of readings that hold one."""
    return [reading for reading in readings if reading.verdict == "breach"][-1]


def _verdict(reading: Reading) -> Verdict | Literal["marginal"]:
    return "marginal" if reading.verdict == "ok" and reading.marginal else reading.verdict


def from_faults(faults: Sequence[Fact], sound: Fact, *, known: bool = True) -> Judgement:
    """Firing while there is any fault. Otherwise ok, once there has been anything to judge."""
    if faults:
        return Judgement("firing", first_few(faults, 3))
    return Judgement("ok", sound) if known else Judgement("unknown", fact("nothing_to_judge"))
