"""What the lists' first days say that their full-window precision will be."""

from datetime import date

from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import fact, together
from evalcore.rules.records.journal import Reading
from evalcore.rules.records.scorecards import Measurement
from evalcore.rules.schedule import WEEK
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.weeks import a_week_apart
from evalcore.stats.early_stop import BatchSummary, Projection, judge
from evalcore.stats.window_summary import WindowSummary


def projections(present: Present, *, since: date = date.min, newest: int) -> list[Reading]:
    """A reading for each of the stream's `newest` batches whose first days are complete, on the lists from `since`.

    Of daily batches only one a week is read, since the others' first days hold the same churners.
    """
    stream = [summary for summary in (_summary(check, present) for check in a_week_apart(present.stream)) if summary]
    floor = _floor(present)
    # A week without a purchase is no sign of churn in the way that a cancellation is.
    if floor >= 1 or present.config.labels.churn_is == "no_event":
        return []
    feed = present.history.feed
    looks = int(365.25 / max(present.config.schedule.period_days, WEEK.days))
    if feed and feed.glimpses:
        looks *= 2
    judged = judge(stream, floor, since=since, newest=newest, looks_a_year=looks)
    return [_reading(found, floor, present) for found in judged]


def surely_clears(reading: Reading) -> bool:
    """Whether the reading's whole interval meets its limit."""
    lowest = reading.estimate.low if reading.estimate else None
    return reading.verdict == "ok" and lowest is not None and lowest >= (reading.limit or 0)


def _floor(present: Present) -> float:
    """Costs that rose after the last list was made are the economics rule's business, not the model's fault."""
    config = present.config
    if config.acceptance.precision is not None:
        return config.acceptance.precision
    scored = [check for check in present.stream if check.id in present.history.early_scores]
    return min([present.economics.break_even, *(check.break_even for check in scored[-1:])])


def _summary(check: Check, present: Present) -> BatchSummary | None:
    labels, history = present.config.labels, present.history
    early = _usable(history.early_scores.get(check.id), labels.early_days)
    if history.feed and check.id not in history.early_scores:
        early = history.feed.glimpses.get(check.id)
    full = _usable(history.scorecards.get(check.id), labels.horizon_days)
    return BatchSummary(check.batch_date, early, full) if early else None


def _usable(measured: Measurement | None, days: int) -> WindowSummary | None:
    """Neither labels in doubt nor contact with no holdout can show that a model has failed."""
    if measured is None or measured.doubt or measured.basis == "after_contact" or measured.days != days:
        return None
    return measured.summary


def _reading(found: Projection, floor: float, present: Present) -> Reading:
    labels, precision = present.config.labels, found.precision
    if precision.value is None or found.first_day is None:
        text = fact("projection.unknown", batch_date=found.day, reason=precision.reason)
        return Reading(found.day, "unknown", text, precision, floor)
    lists = fact("projection.list", batch_date=found.day)
    if found.batches > 1:
        lists = fact("projection.lists", batches=found.batches, first=found.first_day, last=found.day)
    projected = fact(
        "projection",
        lists=lists,
        days=labels.horizon_days,
        value=precision.value,
        upper=found.upper_bound,
        floor=floor,
    )
    text = together([projected, present.versions(found.first_day, found.day)])
    return Reading(found.day, found.verdict, text, precision, floor, first=found.first_day)
