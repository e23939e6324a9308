"""The checks of the same customers' scores against an earlier batch: faults that leave every histogram intact."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from evalcore.rules.batch import Categories
from evalcore.rules.checks.pairing import Pairing
from evalcore.rules.checks.quality import NEW_NORMAL
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.findings import FindingKind
from evalcore.rules.models.reference import clean_batches, recorded_reference, reference_of
from evalcore.rules.records.checks import Check, Finding
from evalcore.stats.estimate import Estimate

_NEARLY_ALL = 0.995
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
        if day < subject.batch_date and check.rows and check.data_digest == subject.digest:
            yield COPIED_BATCH.found(earlier=day)
            return
    pairing = subject.pairing
    if pairing and pairing.days and pairing.enough and pairing.overlap > 0.9 and _same_scores(pairing):
        if _same_features(pairing):
            yield COPIED_BATCH.found(earlier=pairing.earlier.batch_date)
        else:
            yield UNCHANGED_SCORES.found(column=subject.config.batches.score)


def _same_scores(pairing: Pairing) -> bool:
    """Rows that hold the commonest score in both weeks agree anyway, so they do not count."""
    now, before = pairing.now.scores, pairing.before.scores
    values, counts = np.unique(before, return_counts=True)
    telling = (now != values[counts.argmax()]) | (before != values[counts.argmax()])
    return bool(telling.any() and (now == before)[telling].mean() >= _NEARLY_ALL)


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
    return all(same.mean() >= _NEARLY_ALL for group in (numbers, texts) for same in group)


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
UNSTEADY_SCORES = FindingKind(
    code="unsteady_scores",
    action="review",
    meaning="A new version's ranking changes far more from week to week than earlier ones did",
    says=f"{_CORRELATE}, against {{usual:.2f}} in earlier weeks. They may be joined to the wrong customers.",
)
_WRONG_RANKING = (REVERSED_SCORES.code, MISJOINED_SCORES.code)


def _ranking(subject: Subject) -> Iterator[Finding]:
    """Holds the correlation with the last trusted batch to its usual level.

    A batch from another version than that one has no usual level, and is checked only for being reversed. After a
    batch with a wrong ranking, the next must show a correlation before it passes.
    """
    if subject.pairing is None:
        return
    earlier, column, found = subject.pairing.earlier, subject.config.batches.score, subject.correlation
    day, correlation = earlier.batch_date, found.value
    same_version = earlier.version == subject.version
    since = [check for later, check in subject.history.batches.items() if day < later < subject.batch_date]
    must_prove = same_version and any(check.has(*_WRONG_RANKING) for check in since)
    if correlation is None or found.low is None or found.high is None:
        if must_prove:
            yield MISJOINED_SCORES.found("unknown", column=column, earlier=day)
        return
    usual, former = _usual_levels(subject) if same_version else (None, None)
    periods = max(1, subject.config.schedule.periods(day, subject.batch_date))
    if found.high < -0.2 and (usual is None or usual > 0):
        yield REVERSED_SCORES.found(column=column, correlation=correlation, earlier=day)
    elif _collapsed(found, usual, periods):
        yield MISJOINED_SCORES.found(column=column, correlation=correlation, earlier=day, usual=usual)
    elif must_prove and correlation < _SURELY * (correlation - found.low):
        yield MISJOINED_SCORES.found("unproven", column=column, correlation=correlation, earlier=day)
    elif usual is None and _collapsed(found, former, periods):
        yield UNSTEADY_SCORES.found(column=column, correlation=correlation, earlier=day, usual=former)


def _collapsed(found: Estimate, usual: float | None, periods: float) -> bool:
    """A ranking drifts a little each period, so less is expected over a longer gap, until noise hides it."""
    if usual is None or usual < 0.3 or found.high is None or found.value is None:
        return False
    expected: float = usual**periods
    return found.high < expected / 2 and expected > _SURELY * (found.high - found.value)


def _usual_levels(subject: Subject) -> tuple[float | None, float | None]:
    """The usual correlation of this version, and that of all other batches.

    Pinning a batch with a wrong ranking accepts a new level, so the batches before the pin count among the others.
    """
    history, version = subject.history, subject.version
    clean = [check for check in clean_batches(history) if check.batch_date < subject.batch_date]
    own = [check for check in clean if check.version == version]
    reference = recorded_reference(history, version)
    if reference and any(check.has(*_WRONG_RANKING) for check in reference_of(history, version)):
        own = [check for check in own if check.batch_date >= min(reference.checks)]
    own_ids = {check.id for check in own}
    return _usual_correlation(own), _usual_correlation([check for check in clean if check.id not in own_ids])


def _usual_correlation(checks: Sequence[Check]) -> float | None:
    """The median over the last few pairs of these batches that share a version."""
    versions = {check.batch_date: check.version for check in checks}
    levels = []
    for check in checks:
        earlier, level = check.compared_with, check.rank_correlation.value
        if earlier and earlier != check.batch_date and versions.get(earlier) == check.version and level is not None:
            levels.append(level)
    return median(levels[-4:]) if levels else None


COPIES = BatchCheck(_copies, (COPIED_BATCH, UNCHANGED_SCORES))
RANKING = BatchCheck(_ranking, (REVERSED_SCORES, MISJOINED_SCORES, UNSTEADY_SCORES))
