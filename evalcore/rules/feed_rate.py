"""Finds a sudden step in the label feed's rate: one that shows in every range of scores and is beyond its usual swings.

A window is held against the trusted windows that ended before it began. While windows are in doubt, that stays the
level from before the first of them. So neither the windows that straddle a step nor time can lower it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np

from evalcore.rules.feed import ENOUGH, Window
from evalcore.rules.records.scorecards import EventCounts, Measurement
from evalcore.rules.suspicion import Values
from evalcore.rules.windows import last_day
from evalcore.stats.arrays import Floats, Ints

CODE = "rate_step"

_SCORE_CUTS = (0.5, 0.8)  # the ranges are the lower half, the next three tenths and the top fifth
_PARTS = 4  # of a window that is longer than a fortnight
_STEP = log(1.6)  # the least change that starts a doubt
_BACK = log(1.33)  # a doubt ends once the rate is this near the usual one
_PROOF, _PROOF_WINDOWS = log(1.6), 3  # the change that the next windows' new weeks must show
_Z, _EARLY_Z = 3.0, 3.7
_FEW = 3
_USUAL_WINDOWS = 6
_FEWEST_USUAL = 3  # with fewer that do not overlap this one, the earliest windows are taken
_HISTORY = 52  # windows from which the feed's own swings are learned
_RANGE_WINDOWS = 8  # windows of one doubt that are pooled to see whether every range has moved
_SEASON = 0.1  # the least standard deviation of the log rate between a window and its usual level
_UNEVEN = 1.0
_MARGIN = 1.5
_SHOCK, _SHOCK_WEEKS = 0.25, 3  # the weekly swing that is assumed, and how many weeks of history that counts for


def count_events(scores: Floats, rows: Ints, days_in: Floats, days: int) -> EventCounts:
    """Tallies a window's events. For each, `rows` gives its customer in `scores`, and `days_in` its time."""
    parts = _PARTS if days > 14 else 1
    ranges = np.searchsorted(np.quantile(scores, _SCORE_CUTS), scores[rows]) if len(rows) else rows
    part = np.minimum(days_in * parts // days, parts - 1).astype(np.intp)
    return EventCounts(
        by_part=tuple(np.bincount(part, minlength=parts).tolist()),
        by_range=tuple(np.bincount(ranges, minlength=len(_SCORE_CUTS) + 1).tolist()),
        busiest_day=int(np.bincount(days_in.astype(np.intp), minlength=1).max()),
        customers=len(scores),
    )


@dataclass(frozen=True)
class _Level:
    """What some trusted windows of one length lead one to expect."""

    windows: Sequence[EventCounts]
    days: int

    def by_part(self, customers: int) -> Floats:
        rates = np.array([np.divide(counts.by_part, counts.customers) for counts in self.windows])
        return np.asarray(customers * rates.mean(axis=0))

    def by_range(self, customers: int) -> Floats:
        rates = np.array([np.divide(counts.by_range, counts.customers) for counts in self.windows])
        return np.asarray(customers * rates.mean(axis=0))

    @property
    def customers(self) -> float:
        return float(np.mean([counts.customers for counts in self.windows]))

    @property
    def covered_days(self) -> float:
        """Neighbouring windows overlap, so each adds only a week."""
        return self.days + min(7, self.days) * (len(self.windows) - 1)

    def change(self, counts: EventCounts) -> float:
        """The log of a whole window's events over those expected."""
        return _log_ratio(sum(counts.by_part), self.by_part(counts.customers).sum())


def step(window: Window, counts: EventCounts, *, events_are_churn: bool) -> Values | None:
    """The events seen and expected, if the rate has stepped in this window or is still off after an earlier step."""
    history = _since_accepted(window)
    doubted: list[Measurement] = []
    while history and history[-1].doubt:
        doubted.insert(0, history.pop())
    trusted = [measured for measured in history if not measured.doubt][-_HISTORY:]
    if not trusted or not counts.customers:
        return None
    first_day = doubted[0].sunday if doubted else window.check.sunday
    apart = sum(last_day(measured.sunday, measured.days) < first_day for measured in trusted)
    past = _counts(trusted)
    level = _Level(past[: max(apart, _FEWEST_USUAL)][-_USUAL_WINDOWS:], window.days)

    stepped = [measured for measured in doubted if measured.doubt_code == CODE]
    if stepped:
        parts = len(counts.by_part) if _still_off(counts, level, _counts(stepped)) else None
    else:
        parts = _new_step(counts, level, past, previous=_counts([*trusted, *doubted])[-1])
    if parts is None:
        return None
    run = [*_counts(stepped), counts][:_RANGE_WINDOWS]
    if not _in_every_range(run, level, events_are_churn=events_are_churn):
        return None
    return {
        "events": sum(counts.by_part[-parts:]),
        "usual": float(level.by_part(counts.customers)[-parts:].sum()),
        "days": round(window.days * parts / len(counts.by_part)),
    }


def _since_accepted(window: Window) -> list[Measurement]:
    """The earlier windows that compare with this one. A step that a person has accepted starts them anew."""
    end = last_day(window.check.sunday, window.days)
    steps = [measured.sunday for measured in window.accepted if CODE in measured.accepted and measured.sunday <= end]
    return [
        measured
        for measured in window.earlier
        if measured.days == window.days
        and measured.counts
        and measured.counts.customers
        and all(measured.sunday >= sunday for sunday in steps)
    ]


def _counts(windows: Sequence[Measurement]) -> list[EventCounts]:
    return [measured.counts for measured in windows if measured.counts]


def _new_step(counts: EventCounts, level: _Level, past: Sequence[EventCounts], previous: EventCounts) -> int | None:
    """How many of the window's last parts show a step. The last half is enough, which catches a straddling window."""
    all_parts = len(counts.by_part)
    shock, swing = _weekly_shock(past), _swing(past, level.days)
    tails = range(all_parts, all_parts // 2 - 1 if all_parts > 1 else 0, -1)
    if _has_billing_days([*past[-_USUAL_WINDOWS:], *level.windows, counts], level.days):
        # One window can miss a billing day or hold two, but two whole windows running do not.
        repeated = abs(level.change(previous)) >= _STEP and level.change(previous) * level.change(counts) > 0
        if all_parts == 1 or not repeated:
            return None
        tails, shock, swing = range(all_parts, all_parts + 1), 0.0, 0.0
    for parts in tails:
        seen, expected = sum(counts.by_part[-parts:]), float(level.by_part(counts.customers)[-parts:].sum())
        change = _log_ratio(seen, expected)
        # Newcomers with no events lower the rate per customer and not the count, so both must have moved.
        change_in_count = change + log(counts.customers / level.customers)
        if expected < ENOUGH or change * change_in_count <= 0 or min(abs(change), abs(change_in_count)) < _STEP:
            continue
        days = level.days * parts / all_parts
        chance = 2 / (seen + expected) + level.days / level.covered_days / expected
        weeks = shock * (7 / max(days, 7) + 7 / max(level.covered_days, 7))
        if abs(change) >= (_Z if all_parts > 1 else _EARLY_Z) * sqrt(chance + max(weeks + _SEASON**2, swing)):
            return parts
    return None


def _still_off(counts: EventCounts, level: _Level, stepped: Sequence[EventCounts]) -> bool:
    """Whether a step that the earlier windows `stepped` showed goes on in this one."""
    side = np.sign(sum(level.change(earlier) for earlier in stepped))
    off = side * level.change(counts)
    if len(stepped) >= _PROOF_WINDOWS:
        # A proven step ends with a step back. The season alone must bring the rate all the way.
        recovery = side * level.change(stepped[-_PROOF_WINDOWS:][0]) - off
        return bool(off >= _BACK or (off >= _BACK / 3 and recovery < _BACK))
    # Chance may have raised the doubt, so the weeks that have come since must bear it out.
    since = [*stepped[1:], counts]
    if _has_billing_days([*level.windows, counts], level.days):
        return bool(off >= _STEP)
    seen = sum(later.by_part[-1] for later in since)
    expected = sum(level.by_part(later.customers)[-1] for later in since)
    if expected < _FEW:
        return bool(off >= _STEP)
    needed = _PROOF * len(since) / _PROOF_WINDOWS if len(since) < _PROOF_WINDOWS else _PROOF
    return bool(side * _log_ratio(seen, expected) >= needed)


def _in_every_range(run: Sequence[EventCounts], level: _Level, *, events_are_churn: bool) -> bool:
    """A failing feed moves every range of scores. A failing model, or successful contact, leaves one as it was."""
    seen = np.mean([counts.by_range for counts in run], axis=0)
    expected = np.mean([level.by_range(counts.customers) for counts in run], axis=0)
    change = _log_ratio(seen.sum(), expected.sum())
    ranges = [slice(0, 1), slice(0, 2)]
    # Lost purchases read as churn, which would flatter a model whose top range has failed at the same time.
    if events_are_churn or change > 0:
        ranges.append(slice(2, 3))
    independent = _Level(run, level.days).covered_days / level.days
    for rows in ranges:
        part_seen, part_expected = seen[rows].sum(), expected[rows].sum()
        if change * (_log_ratio(part_seen, part_expected) - change) >= 0:
            continue  # it has moved at least as far as the whole
        rest_seen, rest_expected = seen.sum() - part_seen, expected.sum() - part_expected
        all_moved = _fit(part_seen, part_expected, change) + _fit(rest_seen, rest_expected, change)
        only_the_rest = _fit(part_seen, part_expected, 0) + _fit(
            rest_seen, rest_expected, _log_ratio(rest_seen, rest_expected)
        )
        if independent * (only_the_rest - all_moved) > _UNEVEN:
            return False
    return True


def _fit(seen: float, expected: float, change: float) -> float:
    """Poisson's log likelihood, up to a constant, that the rate has changed by this much."""
    return seen * change - expected * exp(change)


def _has_billing_days(windows: Sequence[EventCounts], days: int) -> bool:
    share = max(1 / 6, 2.5 / days)
    return any(counts.busiest_day >= max(ENOUGH, share * sum(counts.by_part)) for counts in windows)


def _weekly_shock(past: Sequence[EventCounts]) -> float:
    """The variance of one week's log rate beyond chance, from the same part of successive windows."""
    events = np.array([counts.by_part for counts in past]) + 0.5
    weekly = events[:, events.sum(axis=0).argmax()]
    rates = np.log(weekly / [counts.customers for counts in past])
    excess = (np.diff(rates) ** 2 - 1 / weekly[1:] - 1 / weekly[:-1]) / 2
    weeks = len(excess) + _SHOCK_WEEKS
    variance = (max(excess.sum(), 0) + _SHOCK_WEEKS * _SHOCK**2) / weeks
    return float(variance * (1 + _MARGIN / sqrt(weeks)))  # an estimate from few weeks may be well too low


def _swing(past: Sequence[EventCounts], days: int) -> float:
    """The variance beyond chance between a window and one as far back as its usual level, such as the season's."""
    lag = days // 7 + _USUAL_WINDOWS // 2
    if len(past) < 2 * lag:
        return 0.0
    events = np.array([sum(counts.by_part) for counts in past]) + 0.5
    rates = np.log(events / [counts.customers for counts in past])
    return float(np.mean((rates[lag:] - rates[:-lag]) ** 2 - 1 / events[lag:] - 1 / events[:-lag]))


def _log_ratio(seen: float, expected: float) -> float:
    return log((seen + 0.5) / (expected + 0.5))
