"""Finds a sudden step in the label feed's rate: one that shows in every range of scores and is beyond its usual swings.

A window is held against the trusted windows that ended before it began. While windows are in doubt, that stays the
level from before the first of them. So neither the windows that straddle a step nor time can lower it.

Every change here is the log of the events seen over those expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import ceil, exp, hypot, inf, log, sqrt
from statistics import median_low

import numpy as np

from evalcore.rules.labels.detector import Values
from evalcore.rules.labels.feed_health import ENOUGH, Window
from evalcore.rules.records.scorecards import EventCounts, Measurement
from evalcore.rules.schedule import last_day
from evalcore.rules.weeks import leading_up_to
from evalcore.stats.arrays import Floats, Ints

CODE = "labels.rate_step"

_SCORE_CUTS = (0.5, 0.8)  # the ranges are the lower half, the next three tenths and the top fifth
_PARTS = 4  # of a window that is longer than a fortnight
_USUAL_WEEKS = 6  # the usual level is that of the windows that began in so many weeks
_FEWEST_USUAL_WEEKS = 3  # with fewer that do not overlap this one, the earliest windows are taken
_HISTORY = 52  # windows from which the feed's own swings are learned

_FEWEST_EVENTS = 100  # usual in a window; with fewer, chance makes lasting steps that would pause a sound model
_STEP = log(1.6)  # the least change that starts a doubt
_SEASON = 0.3  # what a yearly swing of 35% can do between a window and its usual level
_Z = 2.4  # standard errors beyond that
_SHORT_SEASON = 0.1  # a short window's usual level is more recent
_SHORT_Z = 3.3  # short windows do not overlap, so each is a new look
_SWING_Z = 3.0  # times the changes that this feed has shown before
_SHOCK = 0.25  # the standard deviation of a week's rate that is assumed until the feed shows its own
_SHOCK_WEEKS = 3  # how many weeks of history that assumption counts for

_PROOF_WEEKS = 4  # after the first window in doubt, so many new weeks must bear the step out
_PROOF_Z = 2.8  # standard errors of the feed's weekly swings, beyond the season
_PROOF_CHANCE_Z = 4.5  # standard errors of chance. It is high because chance hides the swings of a small feed
_PROOF_CAUTION = 4  # a short history understates the feed's variance, so the proof takes this multiple of it
_BACK = log(1.33)  # a doubt can end once the rate is this near the usual one
_RANGE_WINDOWS = 8  # of one doubt, pooled to see whether every range has moved

# Ranges of scores, and the log likelihood ratio past which one counts as not having moved with the rest.
# Contact and a failing model both empty the top alone, so that gets little benefit of the doubt.
_LOWER_RANGES = ((slice(0, 1), 5.0), (slice(0, 2), 0.5))
_TOP_RANGE = (slice(2, 3), 2.5)


def count_events(scores: Floats, rows: Ints, days_in: Floats, days: int) -> EventCounts:
    """Tallies a window's events. For each, `rows` gives its customer in `scores`, and `days_in` its time."""
    parts, ranges = _PARTS if days > 14 else 1, len(_SCORE_CUTS) + 1
    score_range = np.searchsorted(np.quantile(scores, _SCORE_CUTS), scores).astype(np.int8) if len(rows) else rows
    part = np.minimum((days_in * parts).astype(np.int32) // days, parts - 1)
    table = np.bincount(part * ranges + score_range[rows], minlength=parts * ranges).reshape(parts, ranges)
    return EventCounts(
        events=tuple(map(tuple, table.tolist())),
        busiest_day=int(np.bincount(days_in.astype(np.intp), minlength=1).max()),
        customers=len(scores),
    )


@dataclass(frozen=True)
class _Level:
    """What some trusted windows of one length lead one to expect."""

    windows: Sequence[EventCounts]
    days: int
    spacing: int  # the days from one window's start to the next one's

    @property
    def days_covered(self) -> int:
        """By all of its windows."""
        return self.days_in(len(self.windows))

    def days_in(self, windows: int) -> int:
        """The days that so many neighbouring windows cover. Where they overlap, each adds only its last days."""
        return self.days + min(self.spacing, self.days) * (windows - 1)

    def expected(self, counts: EventCounts) -> Floats:
        """The table of `counts.events` at the usual rates."""
        rates = np.array([np.divide(usual.events, usual.customers) for usual in self.windows])
        return np.asarray(counts.customers * rates.mean(axis=0))

    def change(self, counts: EventCounts) -> float:
        """That of a whole window."""
        return _change(counts.total, self.expected(counts).sum())


def step(window: Window, counts: EventCounts, *, events_are_churn: bool) -> Values | None:
    """The events seen and expected, if the rate has stepped in this window or is still off after an earlier step."""
    history = leading_up_to(window.check.batch_date, _since_accepted(window))
    spacing = _spacing([*(measured.batch_date for measured in history), window.check.batch_date])
    doubted: list[Measurement] = []
    while history and history[-1].doubt:
        doubted.insert(0, history.pop())
    trusted = [measured for measured in history if not measured.doubt][-_HISTORY:]
    if not trusted or not counts.customers:
        return None
    first_day = doubted[0].batch_date if doubted else window.check.batch_date
    ended_before = sum(last_day(measured.batch_date, measured.days) < first_day for measured in trusted)
    past = _counts(trusted)
    usual = past[: max(ended_before, _windows_in(_FEWEST_USUAL_WEEKS, spacing))]
    level = _Level(usual[-_windows_in(_USUAL_WEEKS, spacing) :], window.days, spacing)
    if level.expected(counts).sum() < _FEWEST_EVENTS:
        return None

    stepped = _counts([measured for measured in doubted if measured.doubt and measured.doubt.code == CODE])
    if stepped:
        shock = _weekly_shock(past, caution=_PROOF_CAUTION)
        parts = len(counts.events) if _still_off(counts, level, stepped, shock=shock) else 0
    else:
        previous = _counts([*trusted, *doubted])[-1]
        parts = _new_step(counts, level, past, previous=previous, events_are_churn=events_are_churn)
    if not parts or not _in_every_range([*stepped, counts], level, events_are_churn=events_are_churn):
        return None
    return {
        "events": int(np.sum(counts.events[-parts:])),
        "usual": float(level.expected(counts)[-parts:].sum()),
        "days": round(window.days * parts / len(counts.events)),
    }


def _spacing(batch_dates: Sequence[date]) -> int:
    """The usual days between the last few of these windows."""
    gaps = [(later - earlier).days for earlier, later in pairwise(batch_dates[-_USUAL_WEEKS:])]
    return median_low(gaps or [7])


def _windows_in(weeks: int, spacing: int) -> int:
    return ceil(7 * weeks / spacing)


def _since_accepted(window: Window) -> list[Measurement]:
    """The earlier windows that compare with this one. A step that a person has accepted starts them anew."""
    end = last_day(window.check.batch_date, window.days)
    steps = [
        measured.batch_date for measured in window.accepted if CODE in measured.accepted and measured.batch_date <= end
    ]
    return [
        measured
        for measured in window.earlier
        if measured.days == window.days
        and measured.counts
        and measured.counts.customers
        and all(measured.batch_date >= batch_date for batch_date in steps)
    ]


def _counts(windows: Sequence[Measurement]) -> list[EventCounts]:
    return [measured.counts for measured in windows if measured.counts]


def _new_step(
    counts: EventCounts, level: _Level, past: Sequence[EventCounts], *, previous: EventCounts, events_are_churn: bool
) -> int:
    """How many of the window's last parts show a step, or 0. All but one must, since a lull can last a fortnight."""
    all_parts = len(counts.events)
    fewest_parts, shock, swing = max(all_parts - 1, 1), _weekly_shock(past), _swing(past, level)
    largest = inf
    if _has_billing_days([*past[-_windows_in(_USUAL_WEEKS, level.spacing) :], *level.windows, counts], level.days):
        if all_parts == 1:
            return 0
        # One window can miss a billing day or hold two, but two whole windows running do not.
        largest = np.sign(level.change(counts)) * level.change(previous)
        fewest_parts, swing = all_parts, 0.0
        shock = _billing_day_shock(level) if events_are_churn else 0.0  # renewals are as steady as the base
    season = _SEASON if all_parts > 1 or level.spacing > 7 else _SHORT_SEASON
    z = _Z if all_parts > 1 else _SHORT_Z
    growth = log(counts.customers / np.mean([usual.customers for usual in level.windows]))
    usual_days = level.days_covered
    for parts in range(all_parts, fewest_parts - 1, -1):
        seen, expected = int(np.sum(counts.events[-parts:])), float(level.expected(counts)[-parts:].sum())
        if expected < ENOUGH:
            continue
        # Newcomers with no events lower the rate per customer and not the count, so both must have moved.
        change = _change(seen, expected)
        size = min(abs(change), np.sign(change) * (change + growth), largest)
        chance = 2 / (seen + expected) + level.days / usual_days / expected
        shocks = shock * (7 / max(level.days * parts / all_parts, 7) + 7 / max(usual_days, 7))
        if size >= max(_STEP, season + z * sqrt(chance + shocks), _SWING_Z * sqrt(chance + swing)):
            return parts
    return 0


def _still_off(counts: EventCounts, level: _Level, stepped: Sequence[EventCounts], shock: float) -> bool:
    """Whether the step that the windows `stepped` showed goes on in this one."""
    side = np.sign(sum(level.change(earlier) for earlier in stepped))
    off = side * level.change(counts)
    proof_windows = _windows_in(_PROOF_WEEKS, level.spacing)
    if len(stepped) > proof_windows:
        # A proven step ends with a step back. The season alone must bring the rate nearly all the way.
        recovery = side * level.change(stepped[-proof_windows - 1]) - off
        return bool(off >= _BACK or (off >= _BACK / 3 and recovery < _BACK))
    # Chance may have raised the doubt, so only the weeks that have come since then can bear it out.
    since = [*stepped[1:], counts]
    new_parts = max(round(len(counts.events) * min(level.spacing / level.days, 1)), 1)
    seen = sum(np.sum(later.events[-new_parts:]) for later in since)
    expected = sum(level.expected(later)[-new_parts:].sum() for later in since)
    if expected < ENOUGH or _has_billing_days([*level.windows, counts], level.days):
        return bool(off >= _BACK)
    shocks = shock * (1 / (proof_windows * new_parts) + 7 / level.days_covered)
    chance = len(since) / proof_windows / expected
    proof = max(_STEP, _SEASON + hypot(_PROOF_Z * sqrt(shocks), _PROOF_CHANCE_Z * sqrt(chance)))
    return bool(side * _change(seen, expected) >= proof * len(since) / proof_windows)


def _in_every_range(run: Sequence[EventCounts], level: _Level, *, events_are_churn: bool) -> bool:
    """A failing feed moves every range of scores. A failing model, or successful contact, leaves one as it was."""
    run = run[:_RANGE_WINDOWS]
    if len(run) > 2:
        run = run[2:]  # the first two may straddle the step, which hides where it is
    else:
        half = len(run[-1].events) // 2
        seen, expected = np.sum(run[-1].events[half:], axis=0), level.expected(run[-1])[half:].sum(axis=0)
        if not _even(seen, expected, events_are_churn=events_are_churn):
            return False
    overlap = level.days_in(len(run)) / (len(run) * level.days)
    seen = overlap * np.sum([counts.events for counts in run], axis=(0, 1))
    expected = overlap * np.sum([level.expected(counts) for counts in run], axis=(0, 1))
    return _even(seen, expected, events_are_churn=events_are_churn)


def _even(seen: Floats, expected: Floats, *, events_are_churn: bool) -> bool:
    """Whether no range of scores is likelier to have stayed as it was than to have moved with the rest."""
    change = _change(seen.sum(), expected.sum())
    ranges = list(_LOWER_RANGES)
    # Lost purchases read as churn, which would flatter a model whose top range has failed at the same time.
    if events_are_churn or change > 0:
        ranges.append(_TOP_RANGE)
    for rows, limit in ranges:
        own = float(seen[rows].sum()), float(expected[rows].sum())
        rest = float(seen.sum()) - own[0], float(expected.sum()) - own[1]
        moved_less = change * (_change(*own) - change) < 0
        all_moved = _fit(*own, change) + _fit(*rest, change)
        only_the_rest_moved = _fit(*own, 0) + _fit(*rest, _change(*rest))
        if moved_less and only_the_rest_moved - all_moved > limit:
            return False
    return True


def _has_billing_days(windows: Sequence[EventCounts], days: int) -> bool:
    share = max(1 / 6, 2.5 / days)
    return any(counts.busiest_day >= max(ENOUGH, share * counts.total) for counts in windows)


def _billing_day_shock(level: _Level) -> float:
    """What to take for `_weekly_shock` where a window's events crowd into one week, and so share that week's luck."""
    crowded = sum(usual.busiest_day for usual in level.windows) / max(sum(usual.total for usual in level.windows), 1)
    return _SHOCK**2 * (crowded**2 * level.days / 7 + (1 - crowded) ** 2)


def _weekly_shock(past: Sequence[EventCounts], *, caution: float = 1) -> float:
    """The variance of one week's log rate beyond chance, from the same part of successive windows."""
    by_part = np.sum([counts.events for counts in past], axis=2) + 0.5
    weekly = by_part[:, by_part.sum(axis=0).argmax()]
    rates = np.log(weekly / [counts.customers for counts in past])
    excess = np.sort((np.diff(rates) ** 2 - 1 / weekly[1:] - 1 / weekly[:-1]) / 2)
    if len(excess) > 1:
        excess[-1] = excess[-2]  # the largest move may be the very step that is looked for
    return float((caution * max(excess.sum(), 0) + _SHOCK_WEEKS * _SHOCK**2) / (len(excess) + _SHOCK_WEEKS))


def _swing(past: Sequence[EventCounts], level: _Level) -> float:
    """The variance beyond chance between a window and one as far back as its usual level."""
    straddling = level.days // level.spacing  # so many of the newest may hold the step that is looked for
    lag = straddling + _windows_in(_USUAL_WEEKS // 2, level.spacing)
    past = past[: max(len(past) - straddling, 0)]
    if len(past) < 2 * lag:
        return 0.0
    events = np.array([counts.total for counts in past]) + 0.5
    rates = np.log(events / [counts.customers for counts in past])
    return max(0.0, float(np.mean((rates[lag:] - rates[:-lag]) ** 2 - 1 / events[lag:] - 1 / events[:-lag])))


def _change(seen: float, expected: float) -> float:
    return log((seen + 0.5) / (expected + 0.5))


def _fit(seen: float, expected: float, change: float) -> float:
    """Poisson's log likelihood, up to a constant, that the rate has changed by this much."""
    return seen * change - expected * exp(change)
