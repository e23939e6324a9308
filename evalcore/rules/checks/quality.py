"""The checks for faults that show in a batch by itself, or beside the usual batches."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import sqrt
from statistics import median

import numpy as np

from evalcore.config.schema import Quality
from evalcore.config.scores import USE_RANK
from evalcore.rules.checks.profiles import history_of, percentile, usual_blank_share
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.findings import FILE_LAYOUT, FindingKind, passed_over
from evalcore.rules.models.reference import pinned_checks
from evalcore.rules.records.checks import Action, ColumnProfile, Finding

# A finding outlives the moment at which a pin is right, so the command is in the open incident's advice.
NEW_NORMAL = "If this is the new normal, pin this batch as the reference."

_NOISE = 3  # standard errors that a change must clear, beside its limit
_LEAST_STEP = 0.1  # a smaller change in rows never asks for a review
_FIRST_STEP = 0.25  # the same, while no usual change is known
_STEPS_OVER_USUAL = 4
_FEWEST_SCORES = 20

EMPTY_BATCH = FindingKind(
    code="empty_batch",
    action="pause",
    meaning="It has no rows",
    says="{origin} has no customers. Export it again.",
    chart="rows",
)
BLANK_IDS = FindingKind(
    code="blank_ids",
    action="pause",
    meaning="Rows have no id",
    says="{column} is blank or NULL in {count:,} rows, first at {place}. Give every row an id.",
    chart="rows",
)
DUPLICATE_IDS = FindingKind(
    code="duplicate_ids",
    action="pause",
    meaning="Rows share an id",
    says="{count:,} rows repeat another row's {column}, first at {place}. Look for a join that multiplies rows.",
    chart="rows",
)


def _identity(subject: Subject) -> Iterator[Finding]:
    delivery, column = subject.delivery, subject.config.batches.customer_id
    if not len(subject.batch):
        yield EMPTY_BATCH.found(origin=delivery.origin)
    elif column not in delivery.absent:
        if subject.blank_ids:
            yield BLANK_IDS.found(column=column, count=subject.blank_ids, place=delivery.first_blank_id)
        if subject.repeated_ids:
            yield DUPLICATE_IDS.found(column=column, count=subject.repeated_ids, place=delivery.first_repeated_id)


ABSENT_COLUMN = FindingKind(
    code="absent_column",
    action="pause",
    meaning="A configured column is not in the batch",
    says="{origin} has no column {column!r}. Add the column, or correct its name in the config.",
    variants={
        "near": "{origin} has no column {column!r}. Is it {near!r}? Add the column, or correct its name in the config."
    },
)
BAD_TYPE = FindingKind(
    code="bad_type",
    action="pause",
    meaning="Unreadable cells, or ids in a category column. In a feature, a share under `quality.max_invalid` is a "
    "review; in a shadow score, a note",
    says="{column} is unreadable in {count:,} of the rows of {origin}. {explanation}",
)
MIXED_VERSIONS = FindingKind(
    code="mixed_versions",
    action="pause",
    meaning="The rows do not all name one model",
    says="{column} must name one model version in every row of {origin}. Score it with one.",
)
FEATURES_AFTER_CUTOFF = FindingKind(
    code="features_after_cutoff",
    action="pause",
    meaning="Features may know the outcome",
    says="{count:,} rows of {origin} have features dated after the cutoff, {batch_date} 00:00 {zone}, "
    "so they may know the outcome. Build the features as of the cutoff.",
)


def _columns(subject: Subject) -> Iterator[Finding]:
    delivery, config = subject.delivery, subject.config
    origin, batches = delivery.origin, config.batches
    for column in delivery.absent:
        near = difflib.get_close_matches(column, delivery.present, n=1)
        if near:
            yield ABSENT_COLUMN.found("near", column=column, origin=origin, near=near[0])
        else:
            yield ABSENT_COLUMN.found(column=column, origin=origin)
    for cells in delivery.unreadable:
        action: Action = "pause"
        if cells.column in (*config.features.names, *config.economics.columns.values()):
            action = _tolerance(cells.count, len(subject.batch), config.quality)
        elif cells.column in config.compare.shadow_columns and cells.column != batches.score:
            action = "note"  # it bears on no list, and a comparison has a limit of its own
        yield BAD_TYPE.found(
            column=cells.column, action=action, count=cells.count, origin=origin, explanation=cells.explanation
        )
    if len(delivery.versions) > 1 or delivery.versions == ("",):
        yield MIXED_VERSIONS.found(column=batches.model_version, origin=origin)
    if delivery.features_as_of is not None:
        cutoff = as_instant(config.schedule.instant(subject.batch_date))
        late = int(np.count_nonzero(delivery.features_as_of > cutoff))
        if late:
            yield FEATURES_AFTER_CUTOFF.found(
                column=batches.features_as_of,
                count=late,
                origin=origin,
                batch_date=subject.batch_date,
                zone=config.timezone,
            )
    yield from passed_over(delivery.notes)


MISSING_VALUES = FindingKind(
    code="missing_values",
    action="pause",
    meaning="Any blank score, or a feature that is blank too often",
    says="{column} is blank in {share:.0%} of rows. Restore its feed or, if that is right, name it in quality.sparse.",
    variants={
        "rise": "{column} is blank in {share:.0%} of rows, against a usual {usual:.0%}. Restore its feed. "
        + NEW_NORMAL,
        "score": "{column} is blank in {count:,} of {rows:,} rows. Score every customer.",
    },
    chart="blanks",
)
INVALID_VALUES = FindingKind(
    code="invalid_values",
    action="pause",
    meaning="Infinite or out-of-range cells. In a feature, a share under `quality.max_invalid` is a review",
    says="{column} is infinite in {count:,} of {rows:,} rows. Correct its source.",
    variants={
        "range": "{column} is infinite or outside {low:g} to {high:g} in {count:,} of {rows:,} rows. "
        "Correct its source.",
        "score": "{column} is infinite or outside 0 to 1 in {count:,} of {rows:,} rows. Write probabilities. "
        + USE_RANK,
    },
)
CONSTANT_COLUMN = FindingKind(
    code="constant_column",
    action="pause",
    meaning="A feature that usually varies has one value",
    says="{column} has one value in every row, and usually varies. Look for a default that filled it.",
)
COLLAPSED_SCORES = FindingKind(
    code="collapsed_scores",
    action="pause",
    meaning="The scores hardly differ",
    says="The scores have collapsed to about {median:.3g}, so they rank nobody. "
    "Look for a model that failed to load, or that got empty inputs.",
)


def _values(subject: Subject) -> Iterator[Finding]:
    if not len(subject.batch):
        return
    profile, config = subject.profile, subject.config
    unreadable = {cells.column: cells.count for cells in subject.delivery.unreadable}
    if profile.score.name not in subject.delivery.absent:
        yield from _score_faults(subject, unreadable.get(profile.score.name, 0))
    for column in profile.features:
        before = history_of(column.name, subject.usual)
        outside = column.invalid - unreadable.get(column.name, 0)
        if outside:
            yield _invalid_feature(column, outside, config.features.ranges.get(column.name), config.quality)
        yield from _blank_faults(column, before, config.quality)
        if column.commonest == column.valid and _usual_variety(before) * column.valid >= 10:
            yield CONSTANT_COLUMN.found(column=column.name)


INVALID_TERMS = FindingKind(
    code="invalid_terms",
    action="pause",
    meaning="A column of costs, save rates or values has blank or impossible cells. Those customers are never listed. "
    "A review, unless they are most of those at or above the threshold",
    says="{column}, which gives economics.{term}, is blank, negative or infinite in {count:,} of {rows:,} rows, so "
    "those customers cannot be listed. Give every customer a number.",
    variants={
        "share": "{column}, which gives economics.{term}, is blank or outside 0 to 1 in {count:,} of {rows:,} rows, "
        "so those customers cannot be listed. Give every customer a share, such as 0.25."
    },
)


def _terms(subject: Subject) -> Iterator[Finding]:
    """A customer who is excluded from contact needs no terms."""
    batch, config = subject.batch, subject.config
    for term, column in config.economics.columns.items():
        if term not in batch.terms or column in subject.delivery.absent:
            continue
        unusable = np.isnan(batch.terms[term])
        if batch.barred is not None:
            unusable &= ~batch.barred
        count = int(unusable.sum())
        if count:
            variant = "share" if term == "save_rate" else None
            selection = subject.selection
            priced = selection.eligible + selection.cooling + selection.unprofitable
            action: Action = "pause" if selection.unpriced > priced else "review"
            yield INVALID_TERMS.found(variant, column=column, action=action, term=term, count=count, rows=len(batch))


def _score_faults(subject: Subject, unreadable: int) -> Iterator[Finding]:
    score, ranks = subject.profile.score, subject.batch.score_is == "rank"
    if score.blank:
        yield MISSING_VALUES.found("score", column=score.name, count=score.blank, rows=score.rows)
    if score.invalid > unreadable:
        variant = None if ranks else "score"
        yield INVALID_VALUES.found(variant, column=score.name, count=score.invalid - unreadable, rows=score.rows)
    if score.valid > max(1, score.invalid):  # of deciles read as probabilities, only the lowest is valid
        spread = _middle_span if ranks else _spread
        usual = median([spread(column) for column in _scores_on_its_scale(subject) if column.valid] or [0])
        constant = len(score.knots) == 1 if ranks else score.knots[-1] - score.knots[0] < 1e-6
        if constant or (score.valid >= 30 and spread(score) < usual / 5):
            yield COLLAPSED_SCORES.found(column=score.name, median=percentile(score, 0.5))


def _scores_on_its_scale(subject: Subject) -> list[ColumnProfile]:
    """The usual batches' scores. All probabilities share a scale, but ranks only within one model version."""
    kind, precedents = subject.batch.score_is, subject.precedents
    if kind == "rank":
        checks = precedents.score_reference or precedents.recent
        own = [check for check in checks if (check.score_is, check.version) == (kind, subject.version)]
        return [profile.score for profile in subject.archive.profiles(own)]
    usual = zip(precedents.usual, subject.usual, strict=True)
    return [profile.score for check, profile in usual if check.score_is == kind]


def _middle_span(score: ColumnProfile) -> float:
    """The spread of ranks, whose tails may be of any length."""
    return percentile(score, 0.95) - percentile(score, 0.05)


def _invalid_feature(column: ColumnProfile, count: int, valid: tuple[float, float] | None, quality: Quality) -> Finding:
    name, rows, action = column.name, column.rows, _tolerance(count, column.rows, quality)
    if valid is None:
        return INVALID_VALUES.found(column=name, action=action, count=count, rows=rows)
    return INVALID_VALUES.found(
        "range", column=name, action=action, count=count, rows=rows, low=valid[0], high=valid[1]
    )


def _blank_faults(column: ColumnProfile, before: Sequence[ColumnProfile], quality: Quality) -> Iterator[Finding]:
    share, usual = column.blank / column.rows, usual_blank_share(before)
    if usual is not None and share - usual > max(quality.missing_rise, _NOISE * sqrt(0.25 / column.rows)):
        yield MISSING_VALUES.found("rise", column=column.name, share=share, usual=usual)
    elif share > quality.max_missing and column.name not in quality.sparse:
        yield MISSING_VALUES.found(column=column.name, share=share)


def _tolerance(invalid: int, rows: int, quality: Quality) -> Action:
    return "pause" if invalid >= quality.max_invalid * rows else "review"


def _usual_variety(before: Sequence[ColumnProfile]) -> float:
    """The usual share of rows that do not hold the commonest value."""
    return median([1 - column.commonest / column.valid for column in before if column.valid] or [0])


def _spread(score: ColumnProfile) -> float:
    """The standard deviation, from the percentiles."""
    knots, rows = np.array(score.knots), np.diff(score.upto, prepend=0)
    return sqrt(np.average((knots - np.average(knots, weights=rows)) ** 2, weights=rows))


SCORE_IS_CONFIDENCE = FindingKind(
    code="score_is_confidence",
    action="pause",
    meaning="No score is under 0.5, as with the confidence in the predicted class",
    says="{column} is never under 0.5, like the confidence in the predicted class, which ranks the safest "
    "customers first. Export the probability of churn. If this column is that, confirm it by pinning this batch.",
)


SCORE_IS_RANK = FindingKind(
    code="score_is_rank",
    action="pause",
    meaning="Probabilities come in five or ten even steps with about as many rows each, as deciles divided by ten do",
    says="{column} has {groups} evenly spaced values with about as many customers each, so it is a rank and no "
    'probability. If higher is riskier, set batches.score_is = "rank". Otherwise export the probability of churn.',
)


def _probabilities(subject: Subject) -> Iterator[Finding]:
    """Numbers from 0 to 1 that are not the probability of churn.

    A batch of high risks alone looks like a confidence, so a person confirms the column by pinning such a batch once.
    """
    score = subject.profile.score
    if subject.batch.score_is != "probability":
        return
    if _in_even_groups(score):
        yield SCORE_IS_RANK.found(column=score.name, groups=len(score.knots))
    if _never_under_half(score):
        pinned = subject.archive.profiles(pinned_checks(subject.history))
        if not any(_never_under_half(profile.score) for profile in pinned):
            yield SCORE_IS_CONFIDENCE.found(column=score.name)


def _in_even_groups(score: ColumnProfile) -> bool:
    if len(score.knots) not in (5, 10):
        return False
    sizes, steps = np.subtract(score.upto, score.under), np.diff(score.knots)
    alike = sizes.sum() == score.valid and sizes.min() >= 5 and sizes.max() <= 2 * sizes.min()
    return bool(alike and np.allclose(steps, steps[0], atol=1e-3) and steps.sum() > 0.79)


def _never_under_half(score: ColumnProfile) -> bool:
    return score.valid >= _FEWEST_SCORES and len(score.knots) > 2 and score.knots[0] >= 0.5


ROW_COUNT = FindingKind(
    code="row_count",
    action="pause",
    meaning="Far from the median of the last four clean batches. A step far larger than the usual ones is a review",
    says="The batch has {rows:,} rows against a usual {usual:,.0f}. Look for a partial or doubled export. "
    + NEW_NORMAL,
    variants={
        "step": "The batch has {rows:,} rows after {last:,}, a far larger step than usual. "
        "Look for a partial export, or a filter that changed."
    },
    chart="rows",
)


def _row_count(subject: Subject) -> Iterator[Finding]:
    rows = len(subject.batch)
    usual_rows = [check.rows for check in subject.precedents.recent or subject.precedents.usual]
    if not rows or not usual_rows:
        return
    usual = median(usual_rows)
    smaller, larger = sorted((rows, usual))
    if smaller < (1 - subject.config.quality.row_change) * larger and larger - smaller > _NOISE * sqrt(larger):
        yield ROW_COUNT.found(rows=rows, usual=usual)
    elif _unusual_step(rows, usual_rows):
        yield ROW_COUNT.found("step", action="review", rows=rows, last=usual_rows[-1])


def _unusual_step(rows: int, usual_rows: Sequence[int]) -> bool:
    """Whether the change from the last batch is far larger than the changes between those before it."""
    last = usual_rows[-1]
    steps = [abs(after - before) / before for before, after in pairwise(usual_rows)]
    limit = max(_LEAST_STEP, _STEPS_OVER_USUAL * max(steps)) if steps else _FIRST_STEP
    return abs(rows - last) > max(limit * last, _NOISE * sqrt(last))


IDENTITY = BatchCheck(_identity, (EMPTY_BATCH, BLANK_IDS, DUPLICATE_IDS))
COLUMNS = BatchCheck(_columns, (ABSENT_COLUMN, BAD_TYPE, MIXED_VERSIONS, FEATURES_AFTER_CUTOFF, FILE_LAYOUT))
VALUES = BatchCheck(_values, (MISSING_VALUES, INVALID_VALUES, CONSTANT_COLUMN, COLLAPSED_SCORES))
TERMS = BatchCheck(_terms, (INVALID_TERMS,))
CONFIDENCE = BatchCheck(_probabilities, (SCORE_IS_CONFIDENCE, SCORE_IS_RANK))
ROWS = BatchCheck(_row_count, (ROW_COUNT,))
