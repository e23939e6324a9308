"""The advice of `threshold` in words."""

from evalcore.reports.text.words import number
from evalcore.rules.records.analyses import Candidate, ThresholdAdvice


def to_adopt(advice: ThresholdAdvice) -> str:
    """How to take up the recommended threshold. Empty if there is none, or it is the current one."""
    if advice.recommended in (None, advice.current.threshold):
        return ""
    return f"Nothing has changed yet. To use it, set `threshold = {advice.recommended!r}` under `[contact]`."


def candidates(advice: ThresholdAdvice) -> list[tuple[str, Candidate]]:
    """The neighbours of the best threshold and the current one, each with its name."""
    by_threshold = {candidate.threshold: candidate for candidate in (*advice.neighbours, advice.best, advice.current)}
    by_size = sorted(by_threshold.values(), key=lambda candidate: candidate.size)
    return [(_name_of(candidate, advice), candidate) for candidate in by_size]


def _name_of(candidate: Candidate, advice: ThresholdAdvice) -> str:
    roles = []
    if candidate.threshold == advice.best.threshold:
        roles.append("best")
    if candidate.threshold == advice.current.threshold:
        roles.append("current")
    if not candidate.fits:
        roles.append("over cap")
    value = "Nobody" if candidate.threshold is None else number(candidate.threshold, "exact")
    return f"{value} ({', '.join(roles)})" if roles else value
