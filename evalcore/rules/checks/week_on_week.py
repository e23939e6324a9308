"""The checks of the same customers' scores against an earlier batch: faults that leave every histogram intact."""

from collections.abc import Iterator, Sequence
from datetime import date
from statistics import median

import numpy as np

from evalcore.rules.batch import Categories
from evalcore.rules.checks.pairing import Pairing
from evalcore.rules.checks.quality import NEW_NORMAL
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.findings import FindingKind
from evalcore.rules.models.reference import clean_batches, pinned_checks
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.schedule import WEEK, Schedule
from evalcore.stats.estimate import Estimate

_NEARLY_ALL = 0.995
_STEADY = 0.3  # a usual correlation under this is too faint for its loss to show
_SURELY = 1.5  # half-widths of a 95% interval, which make three standard errors
_CORRELATE = "The same customers' scores correlate at {correlation:.2f} with those of {earlier}"

COPIED_BATCH = FindingKind(
    code="copied_batch",
    action="pause",
    meaning="The same scores and features as an earlier batch",
    says="This batch is a copy of that of {earlier}. Run the scoring job.",
    chart="continuity",
)
UNCHANGED_SCORES = FindingKind(
    code="unchanged_scores",
    action="review",
    meaning="New features, but the last batch's scores",
    says="The features have changed since the last clean batch but the scores have not. They may be stale.",
)


def _copies(subject: Subject) -> Iterator[Finding]:
    for day, check in subject.history.batches.items():
        if day < subject.batch_date and check.rows and check.file_digest == subject.digest:
            yield COPIED_BATCH.found(earlier=day)
            return
    pairing = subject.pairing
    if pairing and pairing.days and pairing.enough and pairing.overlap > 0.9 and _same_scores(pairing):
        if _same_features(pairing):
            yield COPIED_BATCH.found(earlier=pairing.earlier.batch_date)
        else:
            yield UNCHANGED_SCORES.found(column=subject.config.batches.score)


def _nearly_all(pairing: Pairing) -> float:
    """The share of rows that agree in a copy. Less changes in a day than in a week, so daily batches may agree more."""
    return float(_NEARLY_ALL ** min(pairing.days / WEEK.days, 1))


def _same_scores(pairing: Pairing) -> bool:
    """Rows that hold the commonest score in both weeks agree anyway, so they do not count."""
    now, before = pairing.now.scores, pairing.before.scores
    values, counts = np.unique(before, return_counts=True)
    telling = (now != values[counts.argmax()]) | (before != values[counts.argmax()])
    return bool(telling.any() and (now == before)[telling].mean() >= _nearly_all(pairing))


def _same_features(pairing: Pairing) -> bool:
    now, before = pairing.now, pairing.before
    numbers = (
        np.isclose(values, before.numeric[name], rtol=1e-9, atol=0, equal_nan=True)
        for name, values in now.numeric.items()
        if name in before.numeric
    )
    texts = (
        _texts(column) == _texts(before.categorical[name])
        for name, column in now.categorical.items()
        if name in before.categorical
    )
    return all(same.mean() >= _nearly_all(pairing) for group in (numbers, texts) for same in group)


def _texts(column: Categories) -> np.ndarray:
    return np.array([*column.labels, ""], object)[column.codes]


REVERSED_SCORES = FindingKind(
    code="reversed_scores",
    action="pause",
    meaning="The same customers' scores run against the last batch's",
    says=f"{_CORRELATE}: one of the two is reversed. Look for the probability of the wrong class. {NEW_NORMAL}",
    chart="continuity",
)
MISJOINED_SCORES = FindingKind(
    code="misjoined_scores",
    action="pause",
    meaning="The scores no longer follow their customers",
    says=f"{_CORRELATE}, against a usual {{usual:.2f}}. Look for scores joined to the wrong customers. {NEW_NORMAL}",
    variants={
        "unproven": f"{_CORRELATE}, too little to show that the scores follow their customers again. {NEW_NORMAL}",
        "unknown": f"The scores cannot be compared with those of {{earlier}}, the last that were sound. {NEW_NORMAL}",
    },
    chart="continuity",
)
DIFFERENT_RANKING = FindingKind(
    code="different_ranking",
    action="pause",
    meaning="A new version's first scores have little to do with the same customers' last trusted ones",
    says=f"{_CORRELATE}, from model {{before!r}}, against a usual {{usual:.2f}}. Look for scores joined to the wrong "
    "customers. If the new model truly ranks them so differently, pin this batch as the reference.",
    chart="continuity",
)
UNSTEADY_SCORES = FindingKind(
    code="unsteady_scores",
    action="review",
    meaning="Since a pin, the ranking changes far more from batch to batch than it did before",
    says=f"{_CORRELATE}, against {{usual:.2f}} in earlier batches. They may be joined to the wrong customers.",
)
_WRONG_RANKING = (REVERSED_SCORES.code, MISJOINED_SCORES.code, DIFFERENT_RANKING.code)


def _ranking(subject: Subject) -> Iterator[Finding]:
    """Holds the correlation with the last trusted batch to its usual level, whichever versions scored the two.

    If other batches lie between them, of another version or with a wrong ranking, the expected correlation may be too
    faint to test. This batch must then show one before it passes.
    """
    if subject.pairing is None:
        return
    earlier, column, found = subject.pairing.earlier, subject.config.batches.score, subject.correlation
    day, correlation = earlier.batch_date, found.value
    usual, former = _usual_levels(subject)
    between = [check for later, check in subject.history.batches.items() if day < later < subject.batch_date]
    steady = usual is not None and usual >= _STEADY
    must_prove = any(check.has(*_WRONG_RANKING) or (steady and check.version != earlier.version) for check in between)
    if correlation is None or found.low is None or found.high is None:
        if must_prove:
            yield MISJOINED_SCORES.found("unknown", column=column, earlier=day)
        return
    periods = max(1, subject.config.schedule.periods(day, subject.batch_date))
    new_version = earlier.version != subject.version
    level = former if usual is None and new_version else usual
    if found.high < -0.2 and (usual is None or usual > 0):
        yield REVERSED_SCORES.found(column=column, correlation=correlation, earlier=day)
    elif new_version and _collapsed(found, level, periods):
        yield DIFFERENT_RANKING.found(
            column=column,
            correlation=correlation,
            earlier=day,
            before=earlier.version,
            usual=level,
        )
    elif _collapsed(found, usual, periods):
        yield MISJOINED_SCORES.found(column=column, correlation=correlation, earlier=day, usual=usual)
    elif must_prove and correlation < _SURELY * (correlation - found.low):
        yield MISJOINED_SCORES.found("unproven", column=column, correlation=correlation, earlier=day)
    elif usual is None and _collapsed(found, former, periods):
        yield UNSTEADY_SCORES.found(column=column, correlation=correlation, earlier=day, usual=former)


def _collapsed(found: Estimate, usual: float | None, periods: float) -> bool:
    """A ranking drifts a little each period, so less is expected over a longer gap, until noise hides it."""
    if usual is None or usual < _STEADY or found.high is None or found.value is None:
        return False
    expected: float = usual**periods
    return found.high < expected / 2 and expected > _SURELY * (found.high - found.value)


def _usual_levels(subject: Subject) -> tuple[float | None, float | None]:
    """The usual correlation, and the one before a person accepted a new level by pinning a mis-joined batch."""
    history = subject.history
    accepted = [check.batch_date for check in pinned_checks(history) if check.has(MISJOINED_SCORES.code)]
    since = max(accepted, default=date.min)
    clean = [check for check in clean_batches(history) if check.batch_date < subject.batch_date]
    now = [check for check in clean if check.batch_date > since]
    before = [check for check in clean if check.batch_date < since]
    return _usual_correlation(now, subject.config.schedule), _usual_correlation(before, subject.config.schedule)


def _usual_correlation(checks: Sequence[Check], schedule: Schedule) -> float | None:
    """The median over the last few of these batches, each as it would be one period after the one before."""
    levels = []
    for check in checks:
        earlier, level = check.compared_with, check.rank_correlation.value
        if earlier and earlier != check.batch_date and level is not None:
            levels.append(level ** (1 / schedule.periods(earlier, check.batch_date)) if level >= _STEADY else level)
    return median(levels[-4:]) if levels else None


COPIES = BatchCheck(_copies, (COPIED_BATCH, UNCHANGED_SCORES))
RANKING = BatchCheck(_ranking, (REVERSED_SCORES, MISJOINED_SCORES, DIFFERENT_RANKING, UNSTEADY_SCORES))
