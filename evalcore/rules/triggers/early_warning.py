"""The early warning: a batch's first days against the reference batches' first days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from math import hypot

import numpy as np

from evalcore.rules.models.record import judged_from
from evalcore.rules.models.reference import reference_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Reading
from evalcore.rules.records.scorecards import EarlyScore
from evalcore.rules.triggers.declaration import Judgement, Present, Trigger
from evalcore.rules.triggers.pooled import PRECISION_RULES
from evalcore.rules.triggers.state import from_readings, since_all_clear
from evalcore.rules.weeks import a_week_apart
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import standard_error

_Z = 3.0  # it is looked at every week
_AUC_FALL = 0.01
_FEWEST_CHURNERS = 5


@dataclass(frozen=True)
class _Usual:
    level: float
    error: float  # of that level
    sampling: float  # of one week

    def limit(self, week: Estimate, fall: float, z: float) -> float:
        """The value under which a week is surely lower by more than `fall`."""
        own = ((week.high or 0) - (week.value or 0)) / Z95
        return self.level - fall - z * hypot(max(own, self.sampling), self.error)


@dataclass(frozen=True)
class _Reference:
    """The first days of one reference's weeks."""

    last: date
    area: _Usual | None  # ROC-AUC
    untouched: bool  # nobody was contacted without a holdout


def _early_warning(present: Present) -> Judgement:
    """Each batch is held to the stricter of the programme's reference and its version's own."""
    history = present.history
    since = judged_from(history, PRECISION_RULES)
    reference_for = cache(partial(_reference, history))

    def read(check: Check) -> Reading | None:
        both = (reference_for(None), reference_for(check.version))
        references = [reference for reference in both if reference and reference.last < check.batch_date]
        if not references:
            return None
        strictest = max(references, key=lambda reference: reference.area.level if reference.area else 0)
        return _judge(history.early_scores[check.id], strictest)

    checks = [check for check in a_week_apart(present.stream) if check.batch_date >= since]
    readings = since_all_clear([check for check in checks if check.id in history.early_scores], read)
    return from_readings(readings, fact("early.waiting"), clear_after=2)


def _reference(history: History, version: str | None) -> _Reference | None:
    checks = reference_of(history, version)
    if not checks:
        return None
    scores = [history.early_scores.get(history.batches[check.batch_date].id) for check in a_week_apart(checks)]
    weeks = [week for week in scores if week and not week.doubt]
    return _Reference(
        last=checks[-1].batch_date,
        area=_usual([week.roc_auc for week in weeks]),
        untouched=all(week.basis != "after_contact" for week in weeks),
    )


def _usual(weeks: Sequence[Estimate]) -> _Usual | None:
    known = [week for week in weeks if week.value is not None]
    if not known:
        return None
    values = np.array([week.value for week in known])
    sampling = float(np.mean([standard_error(week) for week in known]))
    spread = float(values.std(ddof=1)) if len(known) > 1 else 0
    return _Usual(float(values.mean()), max(sampling, spread) / len(known) ** 0.5, sampling)


def _judge(week: EarlyScore, reference: _Reference) -> Reading:
    area = reference.area
    day, measured = week.batch_date, week.roc_auc
    churners = measured.numerator or 0
    fewer = min(churners, (measured.denominator or 0) - churners)
    if week.doubt or area is None or measured.value is None or fewer < _FEWEST_CHURNERS:
        reason = week.doubt or fact("early.too_few")
        return Reading(day, "unknown", fact("early.unknown", days=week.days, batch_date=day, reason=reason))
    # An error estimated from few, unevenly weighted churners is itself unsure: Student's t, to first order.
    limit = area.limit(measured, _AUC_FALL, _Z + (_Z**3 + _Z) / (4 * fewer / 3))
    figures = fact("early.roc_auc", days=week.days, batch_date=day, value=measured.value, usual=area.level)
    breach = measured.value < limit
    # Successful contact thins out the churners at the top, so without a holdout a fall proves nothing.
    if breach and reference.untouched and week.basis == "after_contact":
        return Reading(day, "unknown", fact("early.after_contact", figures=figures), measured, limit)
    marginal = measured.value < area.limit(measured, _AUC_FALL, 1)
    return Reading(day, "breach" if breach else "ok", fact("early", figures=figures), measured, limit, marginal)


EARLY_WARNING = Trigger(
    code="early_warning",
    title="Early warning from the first days",
    meaning="ROC-AUC over a batch's first days is surely under that of the reference batches' first days.",
    advice="Ask what changed in the model or its inputs, and get a rollback ready.",
    guide="This is not the 30-day figure, but a pause may follow.",
    judge=_early_warning,
    settings=("review", "off"),
    sentences={
        "early": "{figures} This is not the full-window figure.",
        "early.roc_auc": "In the first {days} days of the {batch_date} batch, ROC-AUC is {value:.2f} against "
        "{usual:.2f} in the reference batches' first days.",
        "early.after_contact": "{figures} Contact with no holdout could explain that.",
        "early.unknown": "In the first {days} days of the {batch_date} batch, {reason}.",
        "early.too_few": "there are too few churners to tell",
        "early.waiting": "Needs the first days of the reference batches and of a later batch.",
    },
)
