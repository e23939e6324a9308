"""The early warning: a batch's first days against the reference weeks' first days."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np

from evalcore.rules.models.record import judged_batches
from evalcore.rules.models.reference import reference_of
from evalcore.rules.records.facts import fact
from evalcore.rules.records.journal import Reading
from evalcore.rules.records.scorecards import EarlyScore
from evalcore.rules.triggers.declaration import Judgement, Present, Trigger
from evalcore.rules.triggers.state import from_readings
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import standard_error

_Z = 3.0  # one look a week at each of two figures
_AUC_FALL = 0.01
_YIELD_FALL = 0.2  # of the reference's: what a change of season can do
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


def _early_warning(present: Present) -> Judgement:
    history, scores = present.history, present.history.early_scores
    days = [check.batch_date for check in reference_of(history, present.version)]
    reference = [scores[history.batches[day].id] for day in days if history.batches[day].id in scores]
    reference = [week for week in reference if not week.doubt]
    area, top = _usual([week.roc_auc for week in reference]), _usual([week.top_yield for week in reference])
    untouched = all(week.basis != "after_contact" for week in reference)
    later = [check for check in judged_batches(history, present.version) if days and check.batch_date > days[-1]]
    readings = [_judge(scores[check.id], area, top, untouched) for check in later if check.id in scores]
    return from_readings(readings, fact("early.waiting"), clear_after=2)


def _usual(weeks: Sequence[Estimate]) -> _Usual | None:
    known = [week for week in weeks if week.value is not None]
    if not known:
        return None
    values = np.array([week.value for week in known])
    sampling = float(np.mean([standard_error(week) for week in known]))
    spread = float(values.std(ddof=1)) if len(known) > 1 else 0
    return _Usual(float(values.mean()), max(sampling, spread) / len(known) ** 0.5, sampling)


def _judge(week: EarlyScore, area: _Usual | None, top: _Usual | None, untouched_reference: bool) -> Reading:
    day, found = week.batch_date, week.roc_auc
    churners = found.numerator or 0
    fewer = min(churners, (found.denominator or 0) - churners)
    if week.doubt or area is None or found.value is None or fewer < _FEWEST_CHURNERS:
        reason = week.doubt or fact("early.too_few")
        return Reading(day, "unknown", fact("early.unknown", days=week.days, batch_date=day, reason=reason))
    # An error estimated from few, unevenly weighted churners is itself unsure: Student's t, to first order.
    limit = area.limit(found, _AUC_FALL, _Z + (_Z**3 + _Z) / (4 * fewer / 3))
    figures = fact("early.roc_auc", days=week.days, batch_date=day, value=found.value, usual=area.level)
    breach, yielded = found.value < limit, week.top_yield.value
    # Successful contact thins out the churners at the top, so without a holdout a fall there proves nothing.
    comparable = week.basis != "after_contact"
    if breach and untouched_reference and not comparable:
        return Reading(day, "unknown", fact("early.after_contact", figures=figures), found, limit)
    if top and comparable and yielded is not None and yielded < top.limit(week.top_yield, _YIELD_FALL * top.level, _Z):
        breach = True
        figures = fact("early.top_tenth", figures=figures, share=yielded / top.level)
    return Reading(day, "breach" if breach else "ok", fact("early", figures=figures), found, limit)


EARLY_WARNING = Trigger(
    code="early_warning",
    title="Early warning from the first days",
    meaning="A batch's first days look worse than the reference weeks' first days.",
    advice="Ask what changed in the model or its inputs, and get a rollback ready.",
    guide="This is not the 30-day figure, but a pause may follow.",
    judge=_early_warning,
    settings=("review", "off"),
    sentences={
        "early": "{figures} This is not the full-window figure.",
        "early.roc_auc": "In the first {days} days of the {batch_date} batch, ROC-AUC is {value:.2f} against "
        "{usual:.2f} in the reference weeks' first days.",
        "early.top_tenth": "{figures} The top-scored tenth churned at {share:.0%} of its usual rate.",
        "early.after_contact": "{figures} Contact with no holdout could explain that.",
        "early.unknown": "In the first {days} days of the {batch_date} batch, {reason}.",
        "early.too_few": "there are too few churners to tell",
        "early.waiting": "Needs the first days of the reference weeks and of a later batch.",
    },
)
