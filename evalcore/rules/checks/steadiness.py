"""Reversed and mis-joined scores, by how the same customers' ranking usually carries over from week to week."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from evalcore.rules.checks.quality import NEW_NORMAL
from evalcore.rules.models.approvals import clean_batches, pinned_reference
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.history import History
from evalcore.stats.estimate import Estimate

_SURELY = 1.5  # half-widths of a 95% interval, which make three standard errors


@dataclass(frozen=True)
class Steadiness:
    """What is expected of a batch's correlation with an earlier one."""

    earlier: date
    weeks: float  # between the two
    usual: float | None = None  # over one week
    former: float | None = None  # for other versions, or before a person pinned a change of it
    unmended: bool = False  # a batch in between was reversed or mis-joined

    def collapsed(self, found: Estimate, level: float | None) -> bool:
        """A ranking drifts a little each week, so less is expected over a longer gap, until noise hides it."""
        if level is None or level < 0.3 or found.high is None or found.value is None:
            return False
        expected: float = level**self.weeks
        return found.high < expected / 2 and expected > _SURELY * (found.high - found.value)


def steadiness_of(history: History, version: str, batch_date: date, previous: Check) -> Steadiness:
    weeks = max(1, (batch_date - previous.batch_date).days / 7)
    if previous.version != version:
        return Steadiness(previous.batch_date, weeks)
    clean, pins = (
        [each for each in clean_batches(history) if each.batch_date < batch_date],
        pinned_reference(history, version),
    )
    changed = _ranked_wrongly(each for each in history.checks if each.id in pins.values())
    own = [each for each in clean if each.version == version and not (changed and each.batch_date < min(pins))]
    counted = {each.id for each in own}
    return Steadiness(
        previous.batch_date,
        weeks,
        usual=_usual_correlation(own),
        former=_usual_correlation([each for each in clean if each.id not in counted]),
        unmended=_ranked_wrongly(
            each for day, each in history.batches.items() if previous.batch_date < day < batch_date
        ),
    )


def ranking_faults(found: Estimate, held: Steadiness, score: str) -> Iterator[Finding]:
    if found.value is None or found.low is None or found.high is None:
        if held.unmended:
            message = f"The scores cannot be compared with those of {held.earlier}, the last that were sound."
            yield Finding("misjoined_scores", "pause", f"{message} {NEW_NORMAL}", score)
        return
    said = f"The same customers' scores correlate at {found.value:.2f} with those of {held.earlier}"
    if found.high < -0.2 and (held.usual is None or held.usual > 0):
        message = f"{said}: one of the two is reversed. Look for the probability of the wrong class."
        yield Finding("reversed_scores", "pause", f"{message} {NEW_NORMAL}", score)
    elif held.collapsed(found, held.usual):
        message = f"{said}, against a usual {held.usual:.2f}. Look for scores joined to the wrong customers."
        yield Finding("misjoined_scores", "pause", f"{message} {NEW_NORMAL}", score)
    elif held.unmended and found.value < _SURELY * (found.value - found.low):
        message = f"{said}, too little to show that the scores follow their customers again."
        yield Finding("misjoined_scores", "pause", f"{message} {NEW_NORMAL}", score)
    elif held.usual is None and held.collapsed(found, held.former):
        message = f"{said}, against {held.former:.2f} in earlier weeks. They may be joined to the wrong customers."
        yield Finding("unsteady_scores", "review", message, score)


def _ranked_wrongly(checks: Iterable[Check]) -> bool:
    return any(each.code in ("reversed_scores", "misjoined_scores") for check in checks for each in check.pauses)


def _usual_correlation(checks: Sequence[Check]) -> float | None:
    """Over the last few pairs of these batches that share a version."""
    versions = {check.batch_date: check.version for check in checks}
    alike = [each for each in checks if each.compared_with and versions.get(each.compared_with) == each.version]
    alike = [each for each in alike if each.compared_with != each.batch_date]
    levels = [check.rank_correlation.value for check in alike if check.rank_correlation.value is not None]
    return median(levels[-4:]) if levels else None
