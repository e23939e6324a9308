"""The early warning: a batch's first days against the reference weeks' first days."""

from collections.abc import Sequence
from math import hypot
from statistics import fmean, stdev

from evalcore.rules.records.journal import Reading
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import EarlyScore
from evalcore.rules.versions import clean_batches, reference_of
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import standard_error

_Z = 3.0  # one look a week at each of two figures
_AUC_FALL = 0.03
_YIELD_FALL = 0.3  # of the reference's, beyond what a season does
_FEWEST_CHURNERS = 5


def early_readings(programme: Programme, version: str) -> list[Reading]:
    scores, checks = programme.early_scores, reference_of(programme, version)
    reference = [scores[check.id] for check in checks if check.id in scores and not scores[check.id].doubt]
    later = [check for check in clean_batches(programme, version) if checks and check.sunday > checks[-1].sunday]
    return [_judge(scores[check.id], reference) for check in later if check.id in scores]


def _judge(week: EarlyScore, reference: Sequence[EarlyScore]) -> Reading:
    name = f"In the first {week.days} days of the {week.sunday} batch"
    area = _limit(week.roc_auc, [each.roc_auc for each in reference], fall=_AUC_FALL)
    if week.doubt or area is None or (week.roc_auc.numerator or 0) < _FEWEST_CHURNERS:
        return Reading(week.sunday, "unknown", f"{name}, {week.doubt or 'there are too few churners to tell'}.")
    (usual, limit), found = area, week.roc_auc.value or 0
    text = f"{name}, ROC-AUC is {found:.2f} against {usual:.2f} in the reference weeks' first days."
    breach = found < limit
    top = _limit(week.top_yield, [each.top_yield for each in reference], share=_YIELD_FALL)
    # Successful contact thins out the churners at the top, so without a holdout a fall there proves nothing.
    if top and week.basis != "after_contact" and (week.top_yield.value or 0) < top[1]:
        breach = True
        text += f" The top-scored tenth churned at {(week.top_yield.value or 0) / top[0]:.0%} of its usual rate."
    return Reading(
        week.sunday, "breach" if breach else "ok", f"{text} This is not the full-window figure.", week.roc_auc, limit
    )


def _limit(
    week: Estimate, reference: Sequence[Estimate], fall: float = 0, share: float = 0
) -> tuple[float, float] | None:
    """The reference's level, and the value under which a week is both materially and surely lower."""
    known = [each for each in reference if each.value is not None]
    values = [each.value for each in known if each.value is not None]
    if week.value is None or week.high is None or len(known) < 2:
        return None
    usual, sampling = fmean(values), fmean(map(standard_error, known))
    error = hypot(max((week.high - week.value) / Z95, sampling), max(sampling, stdev(values)) / len(known) ** 0.5)
    return usual, usual - max(fall, share * usual, _Z * error)
