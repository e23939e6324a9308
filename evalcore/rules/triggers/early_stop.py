"""The trigger that stops a failed model on its lists' first days, weeks before their labels mature."""

from datetime import date
from functools import partial

from evalcore.rules.models.record import judged_batches, judged_from, matured
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.journal import Incident, Reading
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.performance import judge_precision
from evalcore.rules.triggers.pooled import (
    FRESH_BATCHES,
    PRECISION_RULES,
    better_record,
    meets,
    restart_after_return,
    returned_to_earlier,
    roll_back_or_compare,
)
from evalcore.rules.triggers.projection import projections, surely_clears
from evalcore.rules.triggers.state import from_readings, last_breach

_READINGS = 8  # an older list's labels have matured, and `precision` answers for it


def _early_stop(present: Present) -> Judgement:
    if present.config.labels.churn_is == "no_event":
        return Judgement("unknown", fact("early_stop.no_events"))
    since = judged_from(present.history, PRECISION_RULES)
    readings = projections(present, since=since, newest=1)
    if readings and readings[-1].verdict != "ok":  # an ok clears it, whatever came before
        readings = projections(present, since=since, newest=_READINGS)
    return from_readings(readings, fact("early_stop.waiting"), clear_after=1)


def _truth(incident: Incident, present: Present) -> Reading | None:
    """The measured precision of the very lists that were projected, once all their labels are in and trusted."""
    projected, history = last_breach(incident.readings), present.history
    first = projected.first or projected.batch_date
    checks = [check for check in judged_batches(history) if first <= check.batch_date <= projected.batch_date]
    cards = [card for card in matured(history, checks) if not card.doubt]
    return judge_precision(Pool(cards), present) if cards and cards[-1].batch_date == projected.batch_date else None


def _hindsight(incident: Incident, present: Present) -> Fact | None:
    projected, truth = last_breach(incident.readings).estimate, _truth(incident, present)
    if projected is None or truth is None or truth.estimate is None or truth.estimate.value is None:
        return None
    measured = truth.estimate
    return fact(
        "early_stop.hindsight", projected=projected.value, value=measured.value, low=measured.low, high=measured.high
    )


def _evidence(incident: Incident, present: Present) -> Evidence:
    projected, truth, schedule = last_breach(incident.readings), _truth(incident, present), present.config.schedule
    hindsight = _hindsight(incident, present)
    if truth and meets(truth, projected.limit):
        found = together([hindsight, fact("early_stop.met_after_all")])
        return Evidence(True, found, judge_from=schedule.after(projected.batch_date))

    by_labels = better_record(incident, present, judge_precision, surely=True)
    if by_labels.met:
        return by_labels
    for since, judge_from in _fresh_starts(incident, present):
        readings = projections(present, since=since, newest=1)
        if readings and surely_clears(readings[-1]):
            return Evidence(True, readings[-1].text, judge_from=judge_from)
    newer = projections(present, since=schedule.after(projected.batch_date), newest=1)
    return Evidence(False, together([hindsight, newer[-1].text if newer else None, by_labels.found]))


def _fresh_starts(incident: Incident, present: Present) -> list[tuple[date, date | None]]:
    """The first batches from which a projection is evidence for resuming, each with the day to judge from after that.

    They are the first batch after the incident's week, the first of each later version, and that of an earlier version
    that has been returned to.
    """
    after = present.config.schedule.after(incident.batch_date)
    first_of: dict[str, date] = {}
    for check in present.stream:
        first_of.setdefault(check.version, check.batch_date)
    days = [after, *(day for day in first_of.values() if day >= incident.batch_date)]
    starts: list[tuple[date, date | None]] = [(day, day) for day in days]
    if returned_to_earlier(incident, present) and restart_after_return(present) is None:
        starts.append((first_of[present.version], None))
    return starts


EARLY_STOP = Trigger(
    code="early_stop",
    title="The first days show that the lists have failed",
    meaning="The newest lists' first days project a precision that is surely under its floor.",
    advice="Roll back to a version with a good record, or fix the model and wait for a list's first days.",
    guide="This is a projection, not the 30-day figure. Once those lists' labels mature, the incident's page shows it "
    "beside the truth. A new name for the same model changes nothing.",
    judge=_early_stop,
    settings=("pause", "review"),
    resuming=Resuming(
        fault="performance",
        needs=f"Newer lists that surely clear the floor, by their first days or by {FRESH_BATCHES} matured batches; "
        "a rollback to a version whose own record meets it; or labels that show it was met after all.",
        evidence=_evidence,
        until_met=partial(roll_back_or_compare, judge=judge_precision),
    ),
    measure="Projected precision",
    covered_by=("precision", "economics"),
    hindsight=_hindsight,
    sentences={
        "early_stop.no_events": "Where churn is the absence of an event, first days give no projection.",
        "early_stop.waiting": "Needs a list's first days, and an earlier batch whose labels have matured.",
        "early_stop.hindsight": "The projection was {projected:.2f}. The labels have since matured, and those lists' "
        "precision is {value:.2f} ({low:.2f} to {high:.2f}).",
        "early_stop.met_after_all": "The floor was met after all.",
        "projection": "The first days of {lists} project a {days}-day precision of {value:.2f}, "
        "at best {upper:.2f}, and its floor is {floor:.2f}.",
        "projection.list": "the list of {batch_date}",
        "projection.lists": "the {batches} lists from {first} to {last}",
        "projection.unknown": "The list of {batch_date} has no projection: {reason}.",
    },
)
