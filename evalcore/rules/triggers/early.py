"""The early warning: a batch's first days against the reference weeks' first days."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np

from evalcore.rules.models.approvals import judged_batches, reference_of
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Reading
from evalcore.rules.records.scorecards import EarlyScore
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


def early_readings(history: History, version: str) -> list[Reading]:
    scores, checks = history.early_scores, reference_of(history, version)
    reference = [scores[check.id] for check in checks if check.id in scores and not scores[check.id].doubt]
    area, top = _usual([each.roc_auc for each in reference]), _usual([each.top_yield for each in reference])
    later = [check for check in judged_batches(history, version) if checks and check.batch_date > checks[-1].batch_date]
    untouched = all(each.basis != "after_contact" for each in reference)
    return [_judge(scores[check.id], area, top, untouched) for check in later if check.id in scores]


def _usual(weeks: Sequence[Estimate]) -> _Usual | None:
    known = [each for each in weeks if each.value is not None]
    if not known:
        return None
    values, sampling = np.array([each.value for each in known]), float(np.mean([standard_error(e) for e in known]))
    spread = float(values.std(ddof=1)) if len(known) > 1 else 0
    return _Usual(float(values.mean()), max(sampling, spread) / len(known) ** 0.5, sampling)


def _judge(week: EarlyScore, area: _Usual | None, top: _Usual | None, untouched_reference: bool) -> Reading:
    name = f"In the first {week.days} days of the {week.batch_date} batch"
    found, churners = week.roc_auc, week.roc_auc.numerator or 0
    fewer = min(churners, (found.denominator or 0) - churners)
    if week.doubt or area is None or found.value is None or fewer < _FEWEST_CHURNERS:
        return Reading(week.batch_date, "unknown", f"{name}, {week.doubt or 'there are too few churners to tell'}.")
    # An error estimated from few, unevenly weighted churners is itself unsure: Student's t, to first order.
    limit = area.limit(found, _AUC_FALL, _Z + (_Z**3 + _Z) / (4 * fewer / 3))
    text = f"{name}, ROC-AUC is {found.value:.2f} against {area.level:.2f} in the reference weeks' first days."
    breach, yielded = found.value < limit, week.top_yield.value
    # Successful contact thins out the churners at the top, so without a holdout a fall there proves nothing.
    comparable = week.basis != "after_contact"
    if breach and untouched_reference and not comparable:
        return Reading(week.batch_date, "unknown", f"{text} Contact with no holdout could explain that.", found, limit)
    if top and comparable and yielded is not None and yielded < top.limit(week.top_yield, _YIELD_FALL * top.level, _Z):
        breach = True
        text += f" The top-scored tenth churned at {yielded / top.level:.0%} of its usual rate."
    return Reading(
        week.batch_date, "breach" if breach else "ok", f"{text} This is not the full-window figure.", found, limit
    )
